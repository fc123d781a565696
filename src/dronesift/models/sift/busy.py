"""Roads and trees change all the time. They are looked at a few times a second, and all at once.

All at once, so that nothing can slip from a place that is waiting to one that has just been seen.
"""

import math

import numpy as np

from dronesift.boxes import Array, Region, Size
from dronesift.models.sift.search_settings import SiftSearchSettings

TILE_PX = 32
BORDER_PX = TILE_PX // 2  # round a region's tiles
SPILL_PX = 8  # the middle of an object may be this far from what changes
FRUITLESS_LOOKS, COOLING_S = 2.5, 30.0  # that make a place busy, and how long they count
LOAD_RATE = 0.2  # at each comparison
REGION_COST_PX = 4000  # that handling one more region takes as long as


class BusyPlaces:
    def __init__(self, picture: Size, settings: SiftSearchSettings) -> None:
        self.picture, self.settings = picture, settings
        self._looks = np.zeros([-(-side // TILE_PX) for side in picture[::-1]], np.float32)
        self._counted_s = self._visited_s = -math.inf
        self._load_px = 0.0  # that changes lately

    def wait_s(self, work_px: float) -> float:
        """Between looks at that many pixels. A few are never put off."""
        return self.settings.max_wait_s * min(work_px / self.settings.busy_px, 1) ** 2

    def note(self, points: Array, time_s: float) -> None:
        """Take all of a comparison's changes that no track explains."""
        self._load_px *= 1 - LOAD_RATE
        if len(points):
            self._looks *= math.exp((self._counted_s - time_s) / COOLING_S)
            self._counted_s, changed = time_s, self._marked(points)
            self._load_px += LOAD_RATE * 2 * TILE_PX**2 * int(np.count_nonzero(changed))
            self._looks += changed & (self._looks < 4 * FRUITLESS_LOOKS)

    def holds(self, points: Array) -> Array:
        columns, rows = self._tiles_of(points)
        return self._looks[rows, columns] >= FRUITLESS_LOOKS

    @property
    def is_loaded(self) -> bool:
        """If not, every change can be looked at in every frame."""
        return self.wait_s(self._load_px) > self.settings.compare_s

    def is_due(self, time_s: float) -> bool:
        wait_s = self.wait_s(self._load_px) if self.is_loaded else self.settings.max_wait_s
        return time_s - self._visited_s >= wait_s

    def visit(self, points: Array, time_s: float) -> list[Region]:
        """Regions that cover the points, with few pixels in two of them or in none."""
        self._visited_s, regions = time_s, []
        for left, top, right, bottom in _cover(self._marked(points), 0, 0)[0]:
            low = np.maximum(np.multiply((left, top), TILE_PX) - BORDER_PX, 0)
            size = np.minimum(
                np.multiply((right - left + 1, bottom - top + 1), TILE_PX), self.picture
            )
            x, y = np.minimum(low, self.picture - size).tolist()
            regions.append((x, y, *size.tolist()))
        return regions

    def _tiles_of(self, points: Array) -> Array:
        last = np.subtract(self._looks.shape[::-1], 1)
        return np.clip(points.astype(int) // TILE_PX, 0, last).T

    def _marked(self, points: Array) -> Array:
        marked = np.zeros(self._looks.shape, bool)
        (left, top), (right, bottom) = (
            self._tiles_of(points + side * SPILL_PX) for side in (-1, 1)
        )
        marked[top, left] = marked[top, right] = marked[bottom, left] = marked[bottom, right] = True
        return marked


def _cover(marked: Array, left: int, top: int) -> tuple[list[Region], int]:
    """Rectangles of tiles, as corners, and their cost: one round them all, or each half's own."""
    rows, columns = np.flatnonzero(marked.any(1)), np.flatnonzero(marked.any(0))
    if not len(rows):
        return [], 0
    marked = marked[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    (height, width), left, top = marked.shape, left + int(columns[0]), top + int(rows[0])
    cost = (width + 1) * (height + 1) * TILE_PX**2 + REGION_COST_PX
    whole = [(left, top, left + width, top + height)], cost
    if marked.mean() > 0.8 or marked.size <= 6:
        return whole
    if width >= height:
        half = _thinnest(marked.sum(0))
        parts = _cover(marked[:, :half], left, top), _cover(marked[:, half:], left + half, top)
    else:
        half = _thinnest(marked.sum(1))
        parts = _cover(marked[:half], left, top), _cover(marked[half:], left, top + half)
    return min(whole, (parts[0][0] + parts[1][0], parts[0][1] + parts[1][1]), key=lambda c: c[1])


def _thinnest(counts: Array) -> int:
    """Where to cut, near the middle."""
    first = max(len(counts) // 4, 1)
    return first + int(counts[first : len(counts) - first + 1].argmin())
