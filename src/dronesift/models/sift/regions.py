"""The regions of interest of each frame: where sift's network looks."""

import math
from typing import NamedTuple

import numpy as np

from dronesift.boxes import Array, Region, Size
from dronesift.models.settings import FINEST_STRIDE, STRIDE
from dronesift.models.sift.gate import ChangeGate
from dronesift.models.sift.search_settings import SiftSearchSettings
from dronesift.video.frame import Frame
from dronesift.video.window import STILL_CAMERA, Offset

REGION_PX = 96  # round a change, whose size is not known
MARGIN_PX = 16  # a region answers only for points this far inside it
CONTEXT_PX, MIN_REGION_PX = 16, 64  # round a track
EDGE_PX = 12  # and what it finds nearer than this to a cut edge is only part of something
MAX_SHARE = 0.5  # of the picture; past this, one pass over all of it is cheaper than regions
PAN_SWEEP_PX = 32  # of new scene that has come into view
MAX_TILE_PX, TILE_OVERLAP_PX = 1024, 64  # of a sweep, which bounds its memory


class RegionsOfInterest(NamedTuple):
    regions: list[Region]
    share: float  # of the work that every pixel would take


class RegionProposer:
    """Where a track is heading, where something changed, and now and then everywhere."""

    def __init__(self, settings: SiftSearchSettings) -> None:
        self.settings = settings
        self._gate = ChangeGate(settings)
        self._followed = 0
        self._swept_s, self._swept_from = -math.inf, STILL_CAMERA

    def propose(self, frame: Frame, camera: Offset, expected: Array) -> RegionsOfInterest:
        picture = frame.size
        if not self.settings.gate:
            return RegionsOfInterest(_tiles(picture), 1.0)
        # A new track's speed is not known yet, so only the gate can say where it has gone.
        change = self._gate.update(frame, camera, hurry=len(expected) > self._followed)
        self._followed = len(expected)
        regions = [
            _around(x + w / 2, y + h / 2, max(w, h) + 2 * CONTEXT_PX, picture)
            for x, y, w, h in expected.tolist()
        ]
        points = change.points[:0] if change.disturbed else change.points
        if regions and len(points):
            points = points[~inside(points[:, None], np.array(regions), picture, MARGIN_PX).any(1)]
        room = MAX_SHARE * math.prod(picture) - sum(w * h for _, _, w, h in regions)
        while len(points) and room > 0:
            regions.append(_around(points[0, 0], points[0, 1], REGION_PX, picture))
            points = points[1:][~inside(points[1:], np.array(regions[-1]), picture, MARGIN_PX)]
            room -= REGION_PX**2
        # A sweep finds what was hovering before it came into view, and what a jump hides.
        hurry = change.disturbed or math.dist(camera, self._swept_from) >= PAN_SWEEP_PX
        interval_s = self.settings.disturbed_sweep_s if hurry else self.settings.sweep_s
        if room <= 0 or frame.time_s - self._swept_s >= interval_s:
            self._swept_s, self._swept_from = frame.time_s, camera
            return RegionsOfInterest(_tiles(picture), 1.0)
        regions = list(dict.fromkeys(regions))
        return RegionsOfInterest(regions, sum(w * h for _, _, w, h in regions) / math.prod(picture))


def inside(points: Array, regions: Array, picture: Size, margin: float) -> Array:
    """Whether points are well inside regions, broadcast. An edge of the picture needs no margin."""
    low = regions[..., :2]
    high = low + regions[..., 2:]
    past_low, short_of_high = points >= low + margin, points <= high - margin
    return ((past_low | (low == 0)) & (short_of_high | (high == picture))).all(-1)


def _around(x: float, y: float, least_px: float, picture: Size) -> Region:
    side = max(math.ceil(least_px / STRIDE) * STRIDE, MIN_REGION_PX)

    def span(centre: float, length: int) -> tuple[int, int]:
        # On the grid of the network's cells, so that a region gives the answer that a sweep would.
        start = round((centre - side / 2) / FINEST_STRIDE) * FINEST_STRIDE
        return max(min(start, length - side), 0), min(side, length)

    (left, width), (top, height) = span(x, picture[0]), span(y, picture[1])
    return left, top, width, height


def _tiles(picture: Size) -> list[Region]:
    def spans(length: int) -> list[tuple[int, int]]:
        beyond_overlap = max(length - TILE_OVERLAP_PX, 1)
        count = math.ceil(beyond_overlap / (MAX_TILE_PX - TILE_OVERLAP_PX))
        step = math.ceil(beyond_overlap / count / STRIDE) * STRIDE
        starts = range(0, beyond_overlap, step)
        return [(start, min(step + TILE_OVERLAP_PX, length - start)) for start in starts]

    return [(x, y, w, h) for y, h in spans(picture[1]) for x, w in spans(picture[0])]
