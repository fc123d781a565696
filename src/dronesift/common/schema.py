"""The base of every settings type. docs/params.md explains each key."""

from difflib import get_close_matches
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator
from pydantic_core import PydanticCustomError


def _odd(value: int) -> int:
    if value % 2 == 0:
        raise ValueError("must be odd, so that it has a middle")
    return value


Odd = AfterValidator(_odd)
Share = Annotated[float, Field(ge=0, le=1)]
Resolution = tuple[Annotated[int, Field(ge=32, le=8192)], Annotated[int, Field(ge=32, le=8192)]]


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )
    # Keys of other model families, with the value that switches each off. Stored files have them.
    switched_off: ClassVar[dict[str, Any]] = {}

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        fields = cls.migrated(fields)
        for key in fields:
            if key not in cls.model_fields and (key, fields[key]) not in cls.switched_off.items():
                nearest = get_close_matches(str(key), cls.model_fields, n=1, cutoff=0)[0]
                raise PydanticCustomError(
                    "unknown_key",
                    "unknown key. Did you mean '{nearest}'?",
                    {"key": str(key), "nearest": nearest},
                )
        return {key: value for key, value in fields.items() if key in cls.model_fields}

    @classmethod
    def migrated(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """Today's keys, from those that an earlier release stored."""
        return fields
