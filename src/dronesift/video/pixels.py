"""A picture as it was decoded, from which any region converts to RGB on its own.

Converting a whole picture costs about as much as decoding it, and most pixels are never needed.
Training and scanning share these integer formulas, so they see the same pixels on every machine.
"""

from collections.abc import Sequence
from functools import cache
from typing import Protocol

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange

from dronesift.boxes import Array, Region
from dronesift.common.kernels import kernel
from dronesift.video.depth import FULL, SAMPLE_PX, Stretch, stretched

BT601 = 0.299, 0.114  # the shares of red and blue in luma
MATRICES = {1: (0.2126, 0.0722), 9: (0.2627, 0.0593)}  # BT.709 and BT.2020, by FFmpeg's numbers
FRACTION_BITS = 14


class Pixels(Protocol):
    luma: Array  # uint8 (height, width), in the source's range: good for change only

    def copy_rgb(self, x: int, y: int, out: Array) -> None:
        """Fill uint8 planes (3, h, w) with the region that has its corner at x, y."""

    def copy_shrunk(self, region: Region, out: Array) -> None:
        """The same, where the planes are smaller than the region."""

    def for_encoding(self) -> av.VideoFrame: ...


def shrunk(picture: Array, factor: int) -> Array:
    """Means of squares. What is left over at the right and the bottom is dropped."""
    height, width = (max(side // factor, 1) for side in picture.shape[:2])
    whole = picture[: height * factor, : width * factor]
    return cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA)


class RgbPixels:
    def __init__(self, picture: Array) -> None:
        """`picture` is uint8 (height, width, 3)."""
        self._picture = np.ascontiguousarray(picture)
        self.luma: Array = cv2.cvtColor(self._picture, cv2.COLOR_RGB2GRAY)

    def copy_rgb(self, x: int, y: int, out: Array) -> None:
        out[:] = self._picture[y : y + out.shape[1], x : x + out.shape[2]].transpose(2, 0, 1)

    def copy_shrunk(self, region: Region, out: Array) -> None:
        out[:] = _resized(self._picture, region, out.shape[:0:-1]).transpose(2, 0, 1)

    def for_encoding(self) -> av.VideoFrame:
        return av.VideoFrame.from_ndarray(self._picture, "rgb24")


class Yuv420Pixels:
    """What nearly every recorder writes. The planes stay in the decoder's memory."""

    def __init__(self, picture: av.VideoFrame) -> None:
        full = picture.color_range == ColorRange.JPEG or picture.format.name == "yuvj420p"
        self._picture = picture
        self._factors = _factors(picture.colorspace, full)
        self._planes = [_padded(plane) for plane in picture.planes]
        self.luma = self._planes[0][:, : picture.width]

    def copy_rgb(self, x: int, y: int, out: Array) -> None:
        _convert(*self._planes, self._factors, x, y, out)

    def copy_shrunk(self, region: Region, out: Array) -> None:
        """It shrinks first, so that few pixels are converted."""
        (x, y, width, height), size = region, out.shape[:0:-1]
        halved = x // 2, y // 2, (width + 1) // 2, (height + 1) // 2
        u, v = (_resized(p, halved, [(side + 1) // 2 for side in size]) for p in self._planes[1:])
        _convert(_resized(self.luma, region, size), u, v, self._factors, 0, 0, out)

    def for_encoding(self) -> av.VideoFrame:
        return self._picture


def upright_pixels(picture: av.VideoFrame, stretch: Stretch, time_s: float) -> Pixels:
    turns = round(picture.rotation / 90) % 4
    if picture.format.name in ("yuv420p", "yuvj420p") and not turns:
        return Yuv420Pixels(picture)
    if (bits := picture.format.components[0].bits) > 8:
        size = min(picture.width, SAMPLE_PX), min(picture.height, SAMPLE_PX)
        sample = picture.reformat(*size, "rgb48le", interpolation="POINT").to_ndarray()[..., 1]
        if (window := stretch.window(sample, time_s, bits)).tolist() != [0, FULL]:
            deep = picture.to_ndarray(format="rgb48le", threads=1)
            return RgbPixels(np.rot90(stretched(deep, window), turns))
    return RgbPixels(np.rot90(picture.to_ndarray(format="rgb24", threads=1), turns))


def _resized(picture: Array, region: Region, size: Sequence[int]) -> Array:
    x, y, width, height = region
    return cv2.resize(picture[y : y + height, x : x + width], size, interpolation=cv2.INTER_AREA)


def _padded(plane: av.video.plane.VideoPlane) -> Array:
    pixels = np.frombuffer(plane, np.uint8)  # type: ignore[call-overload]
    return pixels.reshape(-1, plane.line_size)


@cache
def _factors(colour_space: int, full_range: bool) -> Array:
    """Black, the gain of Y, and then V in red, U and V in green, and U in blue."""
    red, blue = MATRICES.get(colour_space, BT601)
    black, gain, chroma = (0, 1.0, 2.0) if full_range else (16, 255 / 219, 2 * 255 / 224)
    v_red, u_blue, green = chroma * (1 - red), chroma * (1 - blue), 1 - red - blue
    factors = np.array([gain, v_red, -u_blue * blue / green, -v_red * red / green, u_blue])
    return np.array([black, *np.round(factors * 2**FRACTION_BITS)], np.int32)


@kernel
def _convert(luma: Array, u: Array, v: Array, factors: Array, x: int, y: int, out: Array) -> None:
    black, gain, v_red, u_green, v_green, u_blue = factors
    _, height, width = out.shape
    pairs = (x % 2 + width + 1) // 2
    # What chroma adds to each channel. One sample serves two rows and two columns.
    tints = np.empty((3, 2 * pairs), np.int32)
    offset = np.int32(2 ** (FRACTION_BITS - 1) - black * gain)
    for row in range(height):
        if row == 0 or (y + row) % 2 == 0:
            us, vs = u[(y + row) // 2, x // 2 :], v[(y + row) // 2, x // 2 :]
            _tint(us, vs, np.int32(0), v_red, offset, tints[0])
            _tint(us, vs, u_green, v_green, offset, tints[1])
            _tint(us, vs, u_blue, np.int32(0), offset, tints[2])
        lumas = luma[y + row, x:]
        for channel in range(3):
            tint, target = tints[channel, x % 2 :], out[channel, row]
            for i in range(width):
                level = np.int32(np.int32(lumas[i] * gain + tint[i]) >> FRACTION_BITS)
                target[i] = min(max(level, np.int32(0)), np.int32(255))


@kernel
def _tint(us: Array, vs: Array, of_u: int, of_v: int, offset: int, out: Array) -> None:
    for i in range(len(out) // 2):
        out[2 * i] = out[2 * i + 1] = (us[i] - 128) * of_u + (vs[i] - 128) * of_v + offset
