"""Which frames make a model's input, and how they line up. Training and streaming share this."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from dronesift.boxes import Region, Size
from dronesift.video.frame import Frame

Offset = tuple[float, float]  # of the camera: add it to a place in the picture to get the scene's
STILL_CAMERA: Offset = 0, 0


class Window(NamedTuple):
    """The frames that a detector sees, in time order. It answers for the middle one."""

    frames: list[Frame]
    camera: list[Offset]  # at each of them

    @property
    def middle(self) -> Frame:
        return self.frames[len(self.frames) // 2]


def nearest_frames(
    times: Sequence[float], middle: int, offsets: Iterable[float], step_s: float
) -> list[int]:
    """For each offset, the frame nearest to that many steps from the middle one.

    So at a low rate, across a gap and at a clip's ends, frames repeat. Where all the others are too
    far away to compare with, the middle one stands for them.
    """

    def nearest(offset: float) -> int:
        # A little further out, so that a tie goes the same way on both sides.
        wanted = times[middle] + (offset + math.copysign(0.1, offset)) * step_s
        after = min(bisect_left(times, wanted), len(times) - 1)
        return min(max(after - 1, 0), after, key=lambda frame: abs(times[frame] - wanted))

    return [nearest(offset) if offset else middle for offset in offsets]


def camera_shifts(camera: Sequence[Offset], reference: int | None = None) -> list[tuple[int, int]]:
    """Where each frame has what one has at 0, 0: by default, the middle one."""
    x, y = camera[len(camera) // 2 if reference is None else reference]
    return [(round(x - other_x), round(y - other_y)) for other_x, other_y in camera]


def overlap(region: Region, shift: tuple[int, int], picture: Size) -> tuple[Region, Region]:
    """The part of a shifted region that is in the picture: where it is there, and in the region."""
    x, y, width, height = region[0] + shift[0], region[1] + shift[1], *region[2:]
    left, top = max(x, 0), max(y, 0)
    size = max(min(x + width, picture[0]) - left, 0), max(min(y + height, picture[1]) - top, 0)
    return (left, top, *size), (left - x, top - y, *size)
