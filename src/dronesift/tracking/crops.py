"""What the track classifier sees of an object, the same whatever its size, place and contrast."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from dronesift.boxes import Array
from dronesift.common.kernels import kernel
from dronesift.video.window import Offset

SIDE = 32
BURST, BURST_STEP_S = 4, 1 / 15  # crops in a row. A bird beats its wings once in that time, or more
ZOOM, CONTEXT = 1.1, 2.5  # a crop's side, in box sizes
PLANES = BURST + 2  # then the last crop less its background, and its context
MIN_CONTRAST = 3  # grey levels
STIRRING = 0.4  # of its contrast
RANGE = 5  # times the contrast


class Crop(NamedTuple):
    picture: Array  # float32 (SIDE, SIDE), in grey levels
    centre: tuple[float, float]
    size: float


def cut(luma: Array, x: float, y: float, size: float) -> Crop:
    """Centred on what stands out near x, y, since boxes are loose and jump about."""
    rough = _resampled(luma, x, y, ZOOM * size)
    dx, dy = _salient_point(cv2.GaussianBlur(rough, (0, 0), 1) - cv2.blur(rough, (13, 13)))
    x, y = x + dx * ZOOM * size / SIDE, y + dy * ZOOM * size / SIDE
    return Crop(_resampled(luma, x, y, ZOOM * size), (x, y), size)


def burst(crops: Sequence[Crop], luma: Array, others: Sequence[tuple[Array, Offset]]) -> Array:
    """int8 (PLANES, SIDE, SIDE). The last of `crops` is from `luma`, and the first fills for any
    that are lacking. `others` are frames from before and after it, each with its shift."""
    last, (x, y), size = crops[-1]
    behind = [_resampled(other, x + dx, y + dy, ZOOM * size) for other, (dx, dy) in others]
    pictures = [crops[0].picture] * (BURST - len(crops)) + [crop.picture for crop in crops]
    change, context = last - sum(behind) / len(behind), _resampled(luma, x, y, CONTEXT * size)
    return _normalised(np.stack([*pictures, change, context]))


def stirs(bursts: Array) -> Array:
    """For each, whether the object is missing from its place in the frames before and after."""
    middles = bursts[:, BURST - 1 : BURST + 1, SIDE // 4 : -SIDE // 4, SIDE // 4 : -SIDE // 4]
    picture, change = middles.std((2, 3), dtype=np.float32).T
    return change > STIRRING * picture


def _resampled(luma: Array, x: float, y: float, side: float) -> Array:
    """Past the picture's edge, the edge repeats."""
    left, top = (
        max(min(int(c - side / 2) - 2, n - 1), 0)
        for c, n in zip((x, y), luma.shape[::-1], strict=True)
    )
    part: Array = luma[top : top + int(side) + 6, left : left + int(side) + 6].astype(np.float32)
    scale = side / SIDE
    if scale > 1.3:
        part = cv2.blur(part, (2 * round(scale / 2.5) + 1,) * 2)
    start = (scale - side) / 2 - 0.5
    matrix = np.array([[scale, 0, x - left + start], [0, scale, y - top + start]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(part, matrix, (SIDE, SIDE), flags=flags, borderMode=cv2.BORDER_REPLICATE)


@kernel
def _salient_point(contrast: Array) -> tuple[float, float]:
    """From the middle, by mean shift."""
    x = y = middle = (SIDE - 1) / 2
    for _ in range(3):
        total, sum_x, sum_y = 1e-6, 1e-6 * x, 1e-6 * y
        for row in range(SIDE):
            for column in range(SIDE):
                near = max(1 - ((column - x) ** 2 + (row - y) ** 2) / (0.4 * SIDE) ** 2, 0)
                weight = contrast[row, column] ** 2 * near
                total, sum_x, sum_y = total + weight, sum_x + weight * column, sum_y + weight * row
        x, y = sum_x / total, sum_y / total
    return x - middle, y - middle


@kernel
def _normalised(planes: Array) -> Array:
    """One scale for all, so that they can be compared."""
    for n in range(PLANES):
        planes[n] -= planes[n].mean()
    middle = planes[:BURST, SIDE // 4 : -SIDE // 4, SIDE // 4 : -SIDE // 4]
    contrast = np.sqrt((middle * middle).mean() + MIN_CONTRAST**2)
    return np.rint(np.clip(planes * (127 / RANGE / contrast), -127, 127)).astype(np.int8)
