"""Boxes are `x, y, w, h`: zero-based pixels from the top-left corner of the upright picture."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Region = tuple[int, int, int, int]  # a box of whole pixels

XYWH = ["x", "y", "w", "h"]
NO_TRACK = -1


@dataclass(frozen=True)
class Detections:
    """What a model found in one frame, best first."""

    boxes: Array  # (n, 4)
    scores: Array  # (n,)
    labels: Array  # (n,) class names
    tracks: Array  # (n,) numbers within a clip, or NO_TRACK

    @classmethod
    @cache
    def empty(cls) -> Self:
        return cls(
            np.zeros((0, 4), np.float32),
            np.zeros(0, np.float32),
            np.zeros(0, str),
            np.zeros(0, int),
        )

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: Array) -> Self:
        return type(self)(self.boxes[rows], self.scores[rows], self.labels[rows], self.tracks[rows])

    def within(self, width: int, height: int) -> Self:
        """Cut to the picture and put in order, without those that are wholly outside."""
        boxes = clip_boxes(self.boxes, width, height).astype(np.float32)
        kept = np.argsort(-self.scores, kind="stable")
        kept = kept[areas(boxes)[kept] > 0]
        return replace(self, boxes=boxes, scores=self.scores.astype(np.float32))[kept]


def areas(boxes: Array) -> Array:
    return boxes[:, 2] * boxes[:, 3]


def intersections(first: Array, second: Array) -> Array:
    """The area that each of `first` (n, 4) shares with each of `second` (m, 4), as (n, m)."""
    a, b = first[:, None], second[None]
    low = np.maximum(a[..., :2], b[..., :2])
    high = np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:])
    return np.clip(high - low, 0, None).prod(axis=-1)


def clip_boxes(boxes: Array, width: float, height: float) -> Array:
    """Cut boxes to the picture. One that is wholly outside ends with no area."""
    low = np.clip(boxes[:, :2], 0, (width, height))
    high = np.clip(boxes[:, :2] + boxes[:, 2:], 0, (width, height))
    return np.hstack([low, high - low])
