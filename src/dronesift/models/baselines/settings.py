"""A baseline's `model` entry."""

from typing import Literal, Self

from pydantic import model_validator

from dronesift.models.settings import ModelSettings

SSD_SIZE = (300, 300)


class BaselineSettings(ModelSettings):
    backbone: Literal["faster_rcnn", "ssd"]
    input: Literal["frames"] = "frames"

    @model_validator(mode="after")
    def _ssd_has_its_size(self) -> Self:
        if self.backbone == "ssd" and self.resize != SSD_SIZE:
            raise ValueError(f"ssd comes in one size: give it `resize: {list(SSD_SIZE)}`")
        return self

    @property
    def method(self) -> str:
        return "SSD" if self.backbone == "ssd" else "Faster R-CNN" + self.scaling
