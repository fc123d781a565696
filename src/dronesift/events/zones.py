"""Places that are ignored."""

import re
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Annotated, Self

import cv2
import numpy as np
from pydantic import Field

from dronesift.boxes import Array, Size
from dronesift.common.errors import DronesiftError
from dronesift.common.files import digest
from dronesift.common.schema import Settings

MAX_CORNERS = 1000

Pixel = Annotated[float, Field(ge=-1e6, le=1e6)]
Polygon = Annotated[tuple[tuple[Pixel, Pixel], ...], Field(min_length=3, max_length=MAX_CORNERS)]


class Mask(Settings):
    """A box or a polygon. A scan ignores whatever has its centre there."""

    files: str = "*"  # a shell pattern, of paths under the scan's root
    camera: str | None = None
    stream: int | None = None
    size: tuple[int, int] | None = None  # of the picture that it was drawn on
    box: tuple[float, float, float, float] | None = None
    polygon: Polygon | None = None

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

    def covers(self, file: str, camera: str = "") -> bool:
        return self.camera in (None, camera) and fnmatchcase(file, self.files)


def names_of(masks: tuple[Mask, ...]) -> list[str]:
    """By what each hides, whichever files it was given for."""
    return sorted({digest(mask.box, mask.polygon, mask.size) for mask in masks})


@lru_cache(8)
def hidden_pixels(masks: tuple[Mask, ...], picture: Size) -> Array:
    """bool (height, width). A mask that was drawn on a picture of another size hides nothing."""
    hidden = np.zeros(picture[::-1], np.uint8)
    for mask in (mask for mask in masks if mask.size in (None, picture)):
        if mask.polygon:
            cv2.fillPoly(hidden, [np.round(mask.polygon).astype(np.int32)], [1])
        if mask.box and min(mask.box[2:]) >= 1:  # or they were shares of the picture
            x, y, width, height = mask.box
            left, top, right, bottom = (max(round(n), 0) for n in (x, y, x + width, y + height))
            hidden[top:bottom, left:right] = 1
    return hidden.view(bool)


@lru_cache(1024)
def hidden_share(masks: tuple[Mask, ...], picture: Size) -> float:
    return float(hidden_pixels(masks, picture).mean())


def is_hidden(points: Array, hidden: Array) -> Array:
    """For each of (n, 2). One outside the picture counts as on its edge."""
    x, y = np.clip(points.astype(int), 0, np.subtract(hidden.shape[::-1], 1)).T
    return hidden[y, x]
