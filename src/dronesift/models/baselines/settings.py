"""A baseline's `model` entry."""

from typing import Literal, Self

from pydantic import model_validator

from dronesift.models.settings import ModelSettings

SSD_SIZE = (300, 300)
NAMES = {
    "faster_rcnn": "Faster R-CNN",
    "cascade_rcnn": "Cascade R-CNN",
    "efficientdet": "EfficientDet",
}
EFFICIENTDETS = {(1.0, 1.0): "EfficientDet-D0", (1.0, 1.1): "EfficientDet-D1"}


class BaselineSettings(ModelSettings):
    backbone: Literal["faster_rcnn", "cascade_rcnn", "efficientdet", "ssd"]
    input: Literal["frames"] = "frames"

    @model_validator(mode="after")
    def _has_its_size(self) -> Self:
        if self.backbone == "ssd" and self.resize != SSD_SIZE:
            raise ValueError(f"ssd comes in one size: give it `resize: {list(SSD_SIZE)}`")
        # It pools over the whole picture, so what it learnt on crops finds nothing in a frame.
        if self.backbone == "efficientdet" and not self.resize:
            raise ValueError(
                "efficientdet must train on whole frames: give it `resize: [WIDTH, HEIGHT]`, and "
                "unset train.crop"
            )
        return self

    @property
    def method(self) -> str:
        if self.backbone == "ssd":
            return "SSD"
        if self.backbone == "efficientdet" and (self.width, self.depth) in EFFICIENTDETS:
            return EFFICIENTDETS[self.width, self.depth]
        return NAMES[self.backbone] + self.scaling
