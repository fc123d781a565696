"""A YOLO's `model` entry."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from dronesift.common.schema import Odd
from dronesift.models.settings import ModelSettings

NAMES = {"yolov3": "YOLOv3", "yolov4": "YOLOv4", "yolov5": "YOLOv5"}
YOLOV5_SIZES = {
    (0.25, 0.33): "n", (0.5, 0.33): "s", (0.75, 0.67): "m", (1, 1): "l", (1.25, 1.33): "x"
}  # fmt: skip


class YoloSettings(ModelSettings):
    backbone: Literal["yolov3", "yolov4", "yolov5"] = "yolov5"
    window: Annotated[int, Field(ge=1, le=63), Odd] = 1

    @model_validator(mode="after")
    def _flow_needs_frames(self) -> Self:
        if self.input == "flow" and self.window == 1:
            raise ValueError("`input: flow` needs a `window` of 3 frames or more")
        return self

    @property
    def offsets(self) -> list[int]:
        return list(range(-(self.window // 2), self.window // 2 + 1))

    @property
    def method(self) -> str:
        letter = self.backbone == "yolov5" and YOLOV5_SIZES.get((self.width, self.depth))
        inputs = " + multiple frames" * (self.window > 1) + " + flow" * (self.input == "flow")
        return NAMES[self.backbone] + (letter or self.scaling) + inputs
