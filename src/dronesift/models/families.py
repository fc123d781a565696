"""The model families. Each is a folder, whose `__init__` says what its settings are."""

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any, get_args

from pydantic import BeforeValidator, SerializeAsAny, ValidationInfo

from dronesift.models.settings import ModelSettings, TrainSettings

if TYPE_CHECKING:
    from dronesift.models.search import SearchSettings
    from dronesift.models.thresholds import Thresholds, ThresholdSettings

FAMILIES = "yolo", "cudm", "baselines", "sift"
DEFAULT_BACKBONE = "yolov5"


@dataclass(frozen=True)
class Family:
    model: type[ModelSettings]
    train: type[TrainSettings]
    search: "type[SearchSettings]"
    threshold_settings: "type[ThresholdSettings]"
    thresholds: "type[Thresholds]"

    @property
    def backbones(self) -> tuple[str, ...]:
        return get_args(self.model.model_fields["backbone"].annotation)

    @property
    def required(self) -> list[str]:
        return [key for key, field in self.model.model_fields.items() if field.is_required()]


def family_of(model: ModelSettings) -> Family:
    return import_module(model.family).FAMILY


def model_settings(fields: Any) -> Any:
    """A `model` entry, as the type of the family that has its backbone.

    Where families share a backbone, the one that uses the most of the entry's keys has it.
    """
    if not isinstance(fields, dict):
        return fields
    fields = {"backbone": DEFAULT_BACKBONE} | fields
    families = [import_module(f"dronesift.models.{name}").FAMILY for name in FAMILIES]
    fitting = [
        family
        for family in families
        if fields["backbone"] in family.backbones
        and all(fields.get(key) is not None for key in family.required)
    ]
    if not fitting:
        known = sorted({backbone for family in families for backbone in family.backbones})
        raise ValueError(f"`backbone` must be one of {', '.join(known)}")
    return max(fitting, key=lambda family: len(family.required)).model.model_validate(fields)


def as_familys(kind: str, fields: Any, info: ValidationInfo) -> Any:
    """A section that follows `model`, as that family's type of the given kind."""
    if not (isinstance(fields, dict) and "model" in info.data):
        return fields
    return getattr(family_of(info.data["model"]), kind).model_validate(fields)


AnyModelSettings = Annotated[SerializeAsAny[ModelSettings], BeforeValidator(model_settings)]
