"""Boxes are `x, y, w, h`: zero-based pixels from the top-left corner of the upright picture."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Size = tuple[int, int]  # width, height
Region = tuple[int, int, int, int]  # a box of whole pixels

XYWH = ["x", "y", "w", "h"]
NO_TRACK = -1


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
