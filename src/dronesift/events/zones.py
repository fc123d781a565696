"""Places that are ignored."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cache
from typing import Self

import numpy as np

from dronesift.boxes import Size
from dronesift.common.errors import DronesiftError
from dronesift.common.schema import Settings
from dronesift.detections import Detections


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


def outside(masks: Sequence[Mask], found: Detections) -> Detections:
    if not (found and masks):
        return found
    centres, boxes = found.centres[:, None], np.array([mask.box for mask in masks])
    low, size = boxes[:, :2], boxes[:, 2:]
    return found[~((centres >= low) & (centres < low + size)).all(2).any(1)]


@cache
def hidden_share(masks: tuple[Mask, ...], picture: Size) -> float:
    hidden = np.zeros(picture[::-1], bool)
    for x, y, width, height in (mask.box for mask in masks):
        if min(width, height) >= 1:  # or they were shares of the picture
            left, top, right, bottom = (max(round(n), 0) for n in (x, y, x + width, y + height))
            hidden[top:bottom, left:right] = True
    return float(hidden.mean())
