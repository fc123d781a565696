"""`labels` in params.yaml."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from dronesift.common.schema import Settings

ClassName = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True, min_length=1)]
LabelFormat = Literal[
    "csv", "matlab", "cvat", "mot", "yolo", "coco", "voc",
    "label_studio", "drone_vs_bird", "anti_uav", "labelme", "box_per_line"
]  # fmt: skip


class LabelSettings(Settings):
    format: Literal["auto"] | LabelFormat = "auto"
    classes: dict[ClassName, ClassName | None] = Field(default_factory=dict)
    pixel_base: Literal["auto", 0, 1] = "auto"
    frame_base: Literal["auto", 0, 1] = "auto"
