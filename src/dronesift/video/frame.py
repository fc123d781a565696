"""One picture of a clip."""

import math

import cv2
import numpy as np

from dronesift.boxes import Array, Region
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
        return cv2.merge(list(self.rgb())) if factor == 1 else self.pixels.shrunk_rgb(factor)
