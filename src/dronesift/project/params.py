"""`params.yaml`, typed. Every stage checks all of it, so a slip shows before any long work."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    SerializeAsAny,
    StringConstraints,
    ValidationInfo,
    field_validator,
    model_validator,
)

from dronesift.classes import RENDERED_CLASSES
from dronesift.common.schema import Settings
from dronesift.common.yaml_files import read_settings
from dronesift.dataset.selection import Reach
from dronesift.dataset.settings import SplitSettings
from dronesift.flow.settings import FlowSettings
from dronesift.labels.settings import LabelSettings
from dronesift.models.card import StoredModel, load_model
from dronesift.models.families import AnyModelSettings, as_familys
from dronesift.models.predict_settings import PredictSettings
from dronesift.models.search import SearchSettings
from dronesift.models.settings import TrainSettings
from dronesift.models.thresholds import ThresholdSettings
from dronesift.simulation.settings import SampleSettings
from dronesift.training.settings import ClassifierSettings

# What DVC deletes or rewrites as the stages run.
SAMPLE = "data/sample"
OUTPUTS = (
    "data/clip_info", "data/frames", "data/flow", "data/weights", "data/predictions",
    "data/timelines", "data/evaluation", "data/fingerprints", "data/classifiers",
    "data/pretrained", "models", "metrics", "plots",
)  # fmt: skip

# It goes into commands.
Key = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_-]*$")]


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


class DetectorSettings(Settings):
    """One entry of `detectors`. Its `model` says which family's types the other sections have."""

    model: AnyModelSettings
    train: SerializeAsAny[TrainSettings]
    search: SerializeAsAny[SearchSettings]
    thresholds: SerializeAsAny[ThresholdSettings]
    classifier: ClassifierSettings | None = None

    @field_validator("train", "search", "thresholds", mode="before")
    @classmethod
    def _of_its_family(cls, fields: Any, info: ValidationInfo) -> Any:
        kind = "threshold_settings" if info.field_name == "thresholds" else str(info.field_name)
        return as_familys(kind, fields, info)

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if self.model.resize and self.train.crop:
            raise ValueError("crops are cut at native resolution: unset model.resize or train.crop")
        if not self.model.resize and not self.train.crop:
            raise ValueError("a batch needs one picture size: set model.resize or train.crop")
        train, classifier = self.train, self.classifier
        mixing = "scale_jitter", "paste_share", "rendered_share", "camera_share", "mined_share"
        mixes_pictures = [key for key in mixing if getattr(train, key)]
        if mixes_pictures and (self.model.input == "flow" or not self.train.crop):
            raise ValueError(f"{mixes_pictures[0]} needs a train.crop, and `input: frames`")
        if (
            classifier
            and not train.starting_model
            and bool(classifier.rendered_share) != bool(train.rendered_share)
        ):
            raise ValueError(
                "rendering adds classes, so `rendered_share` must be 0 for both `train` and "
                "`classifier`, or for neither"
            )
        return self

    def starting_model(self) -> StoredModel | None:
        return load_model(path) if (path := self.train.starting_model) else None

    def other_classes(self) -> tuple[str, ...]:
        """That it learns, whatever the labels have: the simulator's, and a starting model's."""
        start = self.starting_model()
        rendered = RENDERED_CLASSES if self.train.rendered_share else ()
        return *rendered, *(start.card.classes if start else ())

    def reach(self) -> Reach:
        start = self.starting_model()
        step_s = start.card.frame_step_s if start else None
        return Reach(tuple(self.model.offsets), self.model.earlier_frames, step_s)

    @property
    def reads_flow(self) -> bool:
        """From shards. A whole frame's flow is quicker to compute than to read."""
        return self.model.input == "flow" and self.train.crop is not None


class Params(Settings):
    version: Literal[1]
    data: DataSettings
    sample: dict[Literal["synthetic"], SampleSettings]
    labels: LabelSettings
    flow: FlowSettings
    split: SplitSettings
    predict: PredictSettings
    detectors: dict[Key, DetectorSettings] = Field(min_length=1)

    @property
    def reads_flow(self) -> bool:
        return any(detector.reads_flow for detector in self.detectors.values())

    @model_validator(mode="after")
    def _guard_is_wider_than_windows(self) -> Self:
        for key, detector in self.detectors.items():
            if (span := detector.model.span) >= self.split.guard_frames:
                raise ValueError(
                    f"split.guard_frames must be over {span}, the frames that {key} looks at"
                )
        return self


def read_params(path: Path) -> Params:
    return read_settings(path, Params)
