"""`params.yaml`, typed. Every stage checks all of it, so a slip shows before any long work."""

from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    BaseModel,
    Field,
    StringConstraints,
    ValidationError,
    field_validator,
    model_validator,
)
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from dronesift.common.errors import DronesiftError
from dronesift.common.settings import (
    DetectorSettings,
    FlowSettings,
    LabelSettings,
    PredictSettings,
    SampleSettings,
    Settings,
    SplitSettings,
)
from dronesift.common.tables import decode

MAX_BYTES = 1 << 20
# What DVC deletes or rewrites as the stages run.
SAMPLE = "data/sample"
OUTPUTS = (
    "data/frames", "data/flow", "data/weights", "data/predictions", "data/timelines",
    "data/evaluation", "models", "metrics", "plots",
)  # fmt: skip

Key = Annotated[
    str, StringConstraints(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_-]*$")
]  # goes into commands


def overlaps_outputs(project: Path, data: Path) -> bool:
    data, outputs = data.resolve(), [(project / name).resolve() for name in OUTPUTS]
    return any(output.is_relative_to(data) or data.is_relative_to(output) for output in outputs)


class DataSettings(Settings):
    path: Path

    @field_validator("path")
    @classmethod
    def _apart_from_outputs(cls, path: Path) -> Path:
        if overlaps_outputs(Path(), path):
            raise ValueError("the pipeline writes there; keep footage in a folder like data/raw")
        return path


class Params(Settings):
    version: Literal[1]
    data: DataSettings
    sample: dict[Literal["synthetic"], SampleSettings]
    labels: LabelSettings
    flow: FlowSettings
    split: SplitSettings
    predict: PredictSettings
    detectors: dict[Key, DetectorSettings] = Field(min_length=1)

    @model_validator(mode="after")
    def _guard_is_wider_than_windows(self) -> Self:
        for key, detector in self.detectors.items():
            if (span := detector.model.span) >= self.split.guard_frames:
                raise ValueError(
                    f"split.guard_frames must be over {span}, the frames that {key} looks at"
                )
        return self


def read_params(path: Path) -> Params:
    if path.stat().st_size > MAX_BYTES:
        raise DronesiftError(f"{path}: over 1 MiB, which no params file is. Restore it from git.")
    try:
        # YAML 1.2, as DVC reads it: 1e-3 is a number.
        return Params.model_validate(
            YAML(typ="safe", pure=True).load(decode(path, path.read_bytes()))
        )
    except (YAMLError, RecursionError) as error:
        raise DronesiftError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from error
    except ValidationError as error:
        # A misspelt key is also a missing one. The spelling is the cause.
        problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        place = problem["loc"]
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            nearest = get_close_matches(str(place[-1]), _keys_at(place[:-1]), n=1, cutoff=0)
            message = f"unknown key. Did you mean {nearest[0]!r}?"
        elif isinstance(problem["input"], str | int | float):
            message += f", not {problem['input']!r}"
        where = ".".join(map(str, place))
        raise DronesiftError(f"{path}: {where + ': ' if where else ''}{message}") from error


def _keys_at(place: tuple[str | int, ...]) -> list[str]:
    section: type[BaseModel] = Params
    steps = iter(place)
    for step in steps:
        annotation = section.model_fields[str(step)].annotation
        if getattr(annotation, "__origin__", None) is dict:
            next(steps)  # the user's own key
        section = next(_sections_in(annotation))
    return list(section.model_fields)


def _sections_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _sections_in(argument)
