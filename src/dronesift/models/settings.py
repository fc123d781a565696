"""What every family's `model` and `train` entries have. A family adds its own keys."""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from dronesift.common.schema import Resolution, Settings, Share

FINEST_STRIDE, STRIDE = 8, 32  # of the detectors' finest and coarsest feature maps

Multiplier = Annotated[float, Field(gt=0, le=4)]


class ModelSettings(Settings):
    switched_off: ClassVar[dict[str, Any]] = {
        "window": 1, "taps": [], "resize": None, "predictor": None
    }  # fmt: skip
    stabilised: ClassVar[bool] = False  # whether the camera's motion is taken out of its input

    backbone: str
    width: Multiplier = 0.5
    depth: Multiplier = 0.33
    input: Literal["frames", "flow"] = "frames"
    resize: Resolution | None = None

    @property
    def family(self) -> str:
        """The name of its package."""
        return type(self).__module__.rpartition(".")[0]

    def part(self, name: str) -> Any:
        """That module of its family, or None. They load late, since most of them need torch."""
        module = f"{self.family}.{name}"
        return import_module(module) if find_spec(module) else None

    @property
    def method(self) -> str:
        """As a paper's table would name it."""
        return self.backbone + self.scaling

    @property
    def scaling(self) -> str:
        full_size = (self.width, self.depth) == (1, 1)
        return "" if full_size else f" (width {self.width:g}, depth {self.depth:g})"

    @property
    def offsets(self) -> list[int]:
        """Of the frames that the detector sees, in frame steps of the training footage."""
        return [0]

    @property
    def earlier_frames(self) -> tuple[int, ...]:
        """How far back each other frame is that training reads."""
        return ()

    @property
    def pictures(self) -> int:
        """In one input: frames, and then the flows between them."""
        frames = len(self.offsets)
        return 2 * frames - 1 if self.input == "flow" else frames

    @property
    def span(self) -> int:
        """How many consecutive frames one answer can depend on."""
        return 2 * self.offsets[-1] + 1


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
    switched_off: ClassVar[dict[str, Any]] = {"pretrained": False, "predictor": None}

    loss: Literal["varifocal", "bce"] = "varifocal"
    background_share: Share = 0.3
    colour_jitter: Share = 0.1
    scale_jitter: Annotated[float, Field(ge=0, le=0.7)] = 0.0
    class_balance: Share = 0.5
    clutter_share: Share = 0.0
    paste_share: Share = 0.0
    still_share: Share = 0.0
    rendered_share: Share = 0.0
    rendered_margin_px: NonNegativeFloat = 8.0
    camera_share: Share = 0.0
    mined_share: Share = 0.0
    max_box_px: PositiveFloat | None = None
    min_quality: Share = 0.0

    @property
    def starting_model(self) -> Path | None:
        """The model file that it fine-tunes."""
        return None
