"""Labels as a file states them, before they are placed on a clip."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from dronesift.boxes import NO_TRACK

MAX_FRAMES = 10_000_000  # nearly four days at 30 fps
MAX_TRACK = 10**15
NO_PLACE = math.nan, math.nan, 0.0, 0.0
NOT_LABELLED = (
    "nothing is marked in it, so its frames are unlabelled. If they are empty, mark the clip "
    "drone_free in clips.csv"
)


class Box(NamedTuple):
    """A point or a line has no width and height. A tag on a whole frame has no place either."""

    frame: int  # zero-based
    label: str
    x: float
    y: float
    w: float
    h: float
    ignore: bool = False
    track: int = NO_TRACK


@dataclass
class ClipLabels:
    source: Path
    clip: str | None = None  # the video's name, where the file gives one
    boxes: list[Box] = field(default_factory=list)
    checked: set[int] = field(default_factory=set)  # frames looked at: empty unless they have a box
    all_checked: bool = False  # the format lists only boxes, and every other frame is empty
    size: tuple[int, int] | None = None
    relative: bool = False  # coordinates are shares of the picture, 0..1
    rate: float | None = None  # frames are counted at this rate, which may not be the video's
    is_paired: bool = False  # `clip` is known to be the name of a clip of images
    of_pictures: bool = False  # its frames are named by files
    is_still: bool = False  # it is of one picture, whose name has no frame number
    notes: list[str] = field(default_factory=list)  # assumptions that the user should hear of


def frame_range(start: int, stop: int, step: int = 1) -> set[int]:
    if start < 0 or stop > MAX_FRAMES:
        raise ValueError(f"frames {start} to {stop - 1} are not within 0 to {MAX_FRAMES:,}")
    return set(range(start, stop, step))


def whole(text: str | float) -> int:
    """Spreadsheets write 3 as 3.0."""
    value = float(text)
    if not value.is_integer():
        raise ValueError(f"{text!r} is not a whole number")
    return int(value)


def around(points: Iterable[Sequence[float]]) -> tuple[float, float, float, float]:
    xs, ys = zip(*points, strict=True)
    return min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)


def upright(
    x: float, y: float, w: float, h: float, degrees: float
) -> tuple[float, float, float, float]:
    """The upright box round one that is turned about its centre."""
    if not degrees:
        return x, y, w, h
    cos, sin = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
    wide, high = w * cos + h * sin, w * sin + h * cos
    return x + (w - wide) / 2, y + (h - high) / 2, wide, high
