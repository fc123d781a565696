"""CUDM's `model` and `train` entries."""

from typing import Annotated, Any, Literal

from pydantic import Field

from dronesift.common.schema import Resolution, Settings
from dronesift.models.settings import Schedule, TrainSettings
from dronesift.models.yolo.settings import YoloSettings


class FramePredictorSettings(Settings):
    """The U-Net, which predicts a frame from the ones before it."""

    channels: Annotated[int, Field(ge=1, le=256)] = 64
    past_frames: Annotated[int, Field(ge=1, le=16)] = 4
    spacing: Annotated[int, Field(ge=1, le=60)] = 1
    size: Resolution = (512, 288)
    residual: bool = False
    gradient: Literal["spatial", "temporal"] = "spatial"

    @property
    def reach(self) -> int:
        return self.past_frames * self.spacing


class CudmSettings(YoloSettings):
    predictor: FramePredictorSettings

    @property
    def earlier_frames(self) -> tuple[int, ...]:
        return tuple(range(self.predictor.reach, 0, -self.predictor.spacing))

    @property
    def span(self) -> int:
        return max(self.offsets[-1], self.predictor.reach) + 1 + self.offsets[-1]

    @property
    def method(self) -> str:
        return super().method + " + CUDM gate"


class CudmTrainSettings(TrainSettings):
    predictor: Schedule

    @classmethod
    def migrated(cls, fields: dict[str, Any]) -> dict[str, Any]:
        if not fields.get("predictor"):
            raise ValueError("a gated model needs both model.predictor and train.predictor")
        return fields
