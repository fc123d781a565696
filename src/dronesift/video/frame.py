"""One picture of a clip."""

import math

import cv2
import numpy as np

from dronesift.boxes import Array, Region, Size
from dronesift.video.pixels import Pixels


class Frame:
    def __init__(self, index: int, time_s: float, pixels: Pixels) -> None:
        self.index = index  # counts the frames lost to damage too
        self.time_s, self.pixels = time_s, pixels
        self.height, self.width = map(int, pixels.luma.shape)
        self.size = self.width, self.height

    def rgb(self, region: Region | None = None) -> Array:
        """The upright picture, or a region inside it, as uint8 planes (3, h, w)."""
        x, y, width, height = region or (0, 0, self.width, self.height)
        if min(x, y) < 0 or x + width > self.width or y + height > self.height:
            raise ValueError(f"{region} is not inside a picture of {self.width}x{self.height}")
        planes = np.empty((3, height, width), np.uint8)
        self.pixels.copy_rgb(x, y, planes)
        return planes

    def region_around(self, centre: Array, size: tuple[int, int]) -> Region:
        """Moved, and if need be cut down, to lie inside the picture."""
        width, height = min(size[0], self.width), min(size[1], self.height)
        x, y = np.clip(
            centre - (width / 2, height / 2), 0, (self.width - width, self.height - height)
        )
        return int(x), int(y), width, height

    def shrunk(self, longest_px: int) -> Array:
        """uint8 RGB (h, w, 3), smaller by a whole factor, and no larger than that."""
        factor = math.ceil(max(self.size) / longest_px)
        width, height = (max(side // factor, 1) for side in self.size)
        region = 0, 0, min(width * factor, self.width), min(height * factor, self.height)
        return cv2.merge(list(self.rgb_as(region, (width, height))))

    def rgb_as(self, region: Region, size: Size, out: Array | None = None) -> Array:
        """A region as planes of its own size, or of a smaller one."""
        planes = np.empty((3, *size[::-1]), np.uint8) if out is None else out
        if region[2:] == size:
            self.pixels.copy_rgb(*region[:2], planes)
        else:
            self.pixels.copy_shrunk(region, planes)
        return planes
