"""sift's `model` and `train` entries."""

from pathlib import Path
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from dronesift.models.settings import ModelSettings, TrainSettings
from dronesift.models.weights import SHIPPED


class SiftSettings(ModelSettings):
    stabilised: ClassVar[bool] = True

    backbone: Literal["sift"] = "sift"
    input: Literal["frames"] = "frames"
    resize: None = None
    taps: tuple[Annotated[int, Field(ge=1, le=31)], ...] = ()

    @property
    def offsets(self) -> list[int]:
        after = sorted(set(self.taps))
        return [*(-offset for offset in reversed(after)), 0, *after]


class SiftTrainSettings(TrainSettings):
    pretrained: bool = False

    @property
    def starting_weights(self) -> list[Path]:
        return [SHIPPED] if self.pretrained else []
