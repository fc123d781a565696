"""Typed settings for every part of the library. docs/params.md explains each key."""

import re
from fnmatch import fnmatchcase
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    StringConstraints,
    model_validator,
)

from dronesift.common.errors import DronesiftError

TARGET = "drone"  # the class that the headline metrics and the gate are about
IGNORE = "ignore"  # map a class to this to neither reward nor punish what is found there
FINEST_STRIDE, STRIDE = 8, 32  # of the detectors' finest and coarsest feature maps
SSD_SIZE = (300, 300)


def _odd(value: int) -> int:
    if value % 2 == 0:
        raise ValueError("must be odd, so that it has a middle")
    return value


Share = Annotated[float, Field(ge=0, le=1)]
Size = tuple[Annotated[int, Field(ge=32, le=8192)], Annotated[int, Field(ge=32, le=8192)]]
Multiplier = Annotated[float, Field(gt=0, le=4)]
ClassName = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True, min_length=1)]
LabelFormat = Literal[
    "csv", "matlab", "cvat", "mot", "yolo", "coco", "voc",
    "label_studio", "drone_vs_bird", "anti_uav"
]  # fmt: skip


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )


class SampleSettings(Settings):
    seed: NonNegativeInt = 0
    clips: PositiveInt = 30
    frames: Annotated[int, Field(ge=30)] = 300
    size: Size = (256, 160)


class LabelSettings(Settings):
    format: Literal["auto"] | LabelFormat = "auto"
    classes: dict[ClassName, ClassName | None] = Field(default_factory=dict)
    pixel_base: Literal["auto", 0, 1] = "auto"


class FlowSettings(Settings):
    window: Annotated[int, Field(ge=3, le=15), AfterValidator(_odd)] = (
        3  # wider sums overflow int32
    )
    damping: Annotated[float, Field(ge=1)] = 32.0


class SplitSettings(Settings):
    by: str = "clip"
    ratios: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (7, 2, 1)
    seed: NonNegativeInt = 0
    guard_frames: PositiveInt = 18


class PredictorSettings(Settings):
    """CUDM's U-Net, which predicts a frame from the ones before it."""

    channels: Annotated[int, Field(ge=1, le=256)] = 64
    past_frames: Annotated[int, Field(ge=1, le=16)] = 4
    spacing: Annotated[int, Field(ge=1, le=60)] = 1
    size: Size = (512, 288)
    residual: bool = False
    gradient: Literal["spatial", "temporal"] = "spatial"

    @property
    def reach(self) -> int:
        return self.past_frames * self.spacing


class ModelSettings(Settings):
    backbone: Literal["sift", "yolov3", "yolov4", "yolov5", "faster_rcnn", "ssd"] = "yolov5"
    width: Multiplier = 0.5
    depth: Multiplier = 0.33
    input: Literal["frames", "flow"] = "frames"
    window: Annotated[int, Field(ge=1, le=63), AfterValidator(_odd)] = 1
    taps: tuple[Annotated[int, Field(ge=1, le=31)], ...] = ()
    resize: Size | None = None
    predictor: PredictorSettings | None = None

    @model_validator(mode="after")
    def _inputs_suit_the_backbone(self) -> Self:
        if self.input == "flow" and self.window == 1:
            raise ValueError("`input: flow` needs a `window` of 3 frames or more")
        if self.backbone == "sift" and (self.window > 1 or self.resize or self.predictor):
            raise ValueError("sift takes `taps`, and no `window`, `resize` or `predictor`")
        if self.backbone != "sift" and self.taps:
            raise ValueError("only sift takes `taps`; give this backbone a `window`")
        if self.backbone in ("faster_rcnn", "ssd") and (self.window > 1 or self.predictor):
            raise ValueError("a baseline sees single frames: give it no `window` or `predictor`")
        if self.backbone == "ssd" and self.resize != SSD_SIZE:
            raise ValueError(f"ssd comes in one size: give it `resize: {list(SSD_SIZE)}`")
        return self

    @property
    def offsets(self) -> list[int]:
        """Of the frames that the detector sees, from the one that it answers for."""
        after = sorted(set(self.taps)) or range(1, self.window // 2 + 1)
        return [*(-offset for offset in reversed(after)), 0, *after]

    @property
    def pictures(self) -> int:
        """In one input: frames, and then flows."""
        return len(self.offsets) + (self.window - 1 if self.input == "flow" else 0)

    def window_indices(self, centre: int, frames: int) -> list[int]:
        """The frames around `centre`. At a clip's ends, the end frame repeats."""
        return [min(max(centre + offset, 0), frames - 1) for offset in self.offsets]

    @property
    def span(self) -> int:
        """How many consecutive frames one answer can depend on."""
        reach = self.offsets[-1]
        return max(reach, self.predictor.reach if self.predictor else 0) + 1 + reach


class Schedule(Settings):
    steps: PositiveInt | None = None
    epochs: PositiveInt | None = None
    batch: PositiveInt = 8
    accumulate: PositiveInt = 1
    echo: PositiveInt = 1
    crop: Annotated[int, Field(ge=2 * STRIDE, le=8192, multiple_of=STRIDE)] | None = None
    learning_rate: PositiveFloat = 1e-3
    weight_decay: NonNegativeFloat = 0.0
    decay: Literal["none", "cosine"] = "none"
    seed: NonNegativeInt = 0

    @model_validator(mode="after")
    def _one_length(self) -> Self:
        if (self.steps is None) == (self.epochs is None):
            raise ValueError("give either `steps` or `epochs`")
        if self.accumulate > self.batch:
            raise ValueError("`accumulate` cuts a batch into pieces, so it cannot be over `batch`")
        return self


class TrainSettings(Schedule):
    loss: Literal["varifocal", "bce"] = "varifocal"
    background_share: Share = 0.3
    colour_jitter: Share = 0.1
    scale_jitter: Annotated[float, Field(ge=0, le=0.7)] = 0.0
    class_balance: Share = 0.5
    clutter_share: Share = 0.0
    paste_share: Share = 0.0
    still_share: Share = 0.0
    pretrained: bool = False
    predictor: Schedule | None = None


class PredictSettings(Settings):
    every: PositiveInt = 1
    min_score: Annotated[float, Field(gt=0, lt=1)] = 0.005
    nms_iou: Share = 0.3


class SearchSettings(Settings):
    """Where sift looks, and how it joins what it finds."""

    gate: bool = True
    min_change: PositiveFloat = 8.0
    noise_factor: PositiveFloat = 2.5
    sweep_s: PositiveFloat = 15.0
    int8: bool = True
    tracks: bool = True
    delay_frames: Annotated[int, Field(ge=0, le=300)] = 12


class GateSettings(Settings):
    limit_db: float | None = None
    keep_drone_frames: Share = 0.99
    loss_quantile: Share = 0.999
    history_s: PositiveFloat = 10.0
    hold_s: NonNegativeFloat = 0.5


class ThresholdSettings(Settings):
    score: Share | None = None
    gate: GateSettings = GateSettings()


class DetectorSettings(Settings):
    model: ModelSettings
    train: TrainSettings
    search: SearchSettings
    thresholds: ThresholdSettings

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if self.model.resize and self.train.crop:
            raise ValueError("crops are cut at native resolution: unset model.resize or train.crop")
        if not self.model.resize and not self.train.crop:
            raise ValueError("a batch needs one picture size: set model.resize or train.crop")
        if (self.model.predictor is None) != (self.train.predictor is None):
            raise ValueError("a gated model needs both model.predictor and train.predictor")
        if self.model.backbone != "sift" and (
            self.search.model_fields_set or self.train.pretrained
        ):
            raise ValueError("only sift has `search` settings and `pretrained` weights")
        mixes_pictures = self.train.scale_jitter or self.train.paste_share
        if mixes_pictures and (self.model.input == "flow" or not self.train.crop):
            raise ValueError("scale_jitter and paste_share need a train.crop, and `input: frames`")
        return self


class GateThresholds(Settings):
    limit_db: float | None  # None keeps the gate open: validation had no drone to set it by
    loss_limits: dict[str, float]  # the paper's alpha, beta and gamma
    history_s: PositiveFloat
    hold_s: NonNegativeFloat


class Thresholds(Settings):
    """What `ThresholdSettings` came to on the validation split."""

    score: Share
    gate: GateThresholds | None = None


class Mask(Settings):
    """A place where a scan ignores whatever has its centre there."""

    files: str  # a shell pattern, of paths under the scan's root
    box: tuple[float, float, float, float]

    @classmethod
    def parse(cls, text: str) -> Self:
        files, _, numbers = text.rpartition(":")
        if re.fullmatch(r"( *-?\d{1,6}(\.\d+)? *,){4}", numbers + ","):
            x, y, width, height = map(float, numbers.split(","))
            if min(width, height) > 0:
                return cls(files=files or "*", box=(x, y, width, height))
        raise DronesiftError(
            f"--ignore {text!r}: write X,Y,WIDTH,HEIGHT in pixels, like 0,0,300,40 or "
            "'gate/*:0,0,300,40'."
        )

    def covers(self, file: str) -> bool:
        return fnmatchcase(file, self.files)


class ScanSettings(Settings):
    min_score: Share = 0
    min_length_s: NonNegativeFloat = 0.25
    ignore: tuple[Mask, ...] = ()
