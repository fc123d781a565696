"""The regions of interest of each frame: where sift's network looks, and at what scale."""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np

from dronesift.boxes import Array, Region, Size
from dronesift.models.settings import FINEST_STRIDE, STRIDE
from dronesift.models.sift.busy import BusyPlaces
from dronesift.models.sift.gate import CELL, SHRINK, ChangeGate
from dronesift.models.sift.search_settings import SiftSearchSettings
from dronesift.video.frame import Frame
from dronesift.video.window import STILL_CAMERA, Offset

# Lengths are in the network's own pixels, which a coarser scale makes that many times larger.
REGION_PX = 96  # round a change, whose size is not known
MARGIN_PX = 16  # a region answers only for points this far inside it
CONTEXT_PX, MIN_REGION_PX = 16, 64  # round a track
EDGE_PX = 12  # and what it finds nearer than this to a cut edge is only part of something
# Of a box that a scale answers for; the finest has no smallest. The network gives any speck a box
# of 20 px or more, so a smaller one at a coarse scale says nothing of the object's size.
SMALLEST_PX, LARGEST_PX = 30, 110
LARGE_CHANGE = 0.03  # the share of a coarse region's cells that must change for it to be searched
MAX_SHARE = 0.8  # of the picture; past this, one pass over all of it is cheaper than regions
CREEP_MEMORY = 3  # comparisons
MAX_CREEPERS = 6  # that are looked at, the strongest first
PAN_SWEEP_PX = 48  # of new scene that has come into view
# A sweep cuts a side that is longer than the first into tiles, which bounds its memory.
UNCUT_PX, MAX_TILE_PX, TILE_OVERLAP_PX = 704, 448, 64


class RegionOfInterest(NamedTuple):
    region: Region  # in source pixels
    scale: int = 1

    @property
    def input_size(self) -> Size:
        return max(self.region[2] // self.scale, 1), max(self.region[3] // self.scale, 1)


class RegionProposer:
    """Where a track is heading, where something changed, and now and then everywhere."""

    def __init__(self, settings: SiftSearchSettings) -> None:
        self.settings = settings
        self._gate = ChangeGate(settings)
        # The background keeps up with a faint speck that creeps, so a slower one is kept too. It
        # opens few regions, and seldom, so it can afford lower limits.
        slowly = {
            "compare_s": settings.creep_s,
            "background_s": CREEP_MEMORY * settings.creep_s,
            "min_change": settings.min_change / 2,
            "noise_factor": settings.noise_factor / 2,
        }
        self._creep_gate = ChangeGate(settings.model_copy(update=slowly))
        self._busy: BusyPlaces | None = None
        self._followed = 0
        self._swept_s = self._looked_coarsely_s = -math.inf
        self._swept_from = STILL_CAMERA

    def propose(
        self, frame: Frame, camera: Offset, expected: Array, hidden: Array | None = None
    ) -> tuple[list[RegionOfInterest], float]:
        """And their share of the work that a sweep would take."""
        settings, picture = self.settings, frame.size
        scales = [s for s in settings.scales if s == 1 or min(picture) >= SMALLEST_PX * s]
        sweep = _sweep(picture, tuple(scales))
        if not settings.gate:
            return _unhidden(sweep, hidden)
        busy = self._busy = self._busy or BusyPlaces(picture, settings)
        # A new track's speed is not known yet, so only the gate can say where it has gone.
        hurry = len(expected) > self._followed and not busy.is_loaded
        change, self._followed = self._gate.update(frame, camera, hurry, hidden), len(expected)
        wanted = _following(expected, scales, picture)

        # A sweep finds what was hovering before it came into view, and what a jump hides.
        panned = math.dist(camera, self._swept_from) >= PAN_SWEEP_PX
        soon_s = max(settings.disturbed_sweep_s, busy.wait_s(_work(sweep)))
        interval_s = soon_s if change.disturbed or change.deafened or panned else settings.sweep_s
        if frame.time_s - self._swept_s < interval_s:
            if not change.disturbed and (change.time_s == frame.time_s or not busy.is_loaded):
                points, drowned = (
                    _unexplained(each, wanted, picture) for each in (change.points, change.drowned)
                )
                if change.time_s == frame.time_s:
                    busy.note(np.vstack([points, drowned]), frame.time_s)
                wanted += self._round_changes(busy, points, drowned, frame.time_s, scales)
                creep = self._creep_gate.update(frame, camera, hidden=hidden)
                if creep.time_s == frame.time_s and not creep.disturbed:
                    wanted += _round_creepers(creep.points, busy, wanted)
            wanted = list(dict.fromkeys(wanted))
            if (share := _work(wanted) / _work(sweep)) < MAX_SHARE:
                return wanted, share
        self._swept_s, self._swept_from = frame.time_s, camera
        return _unhidden(sweep, hidden)

    def _round_changes(
        self, busy: BusyPlaces, points: Array, drowned: Array, time_s: float, scales: list[int]
    ) -> list[RegionOfInterest]:
        picture, wanted = busy.picture, []
        if busy.is_loaded and busy.is_due(time_s):
            wanted = list(map(RegionOfInterest, busy.visit(np.vstack([points, drowned]), time_s)))
            return wanted + [
                r for s in scales[1:] for r in _round_large_changes(points, s, picture)
            ]
        if busy.is_loaded:
            points = points[~busy.holds(points)]
        elif len(drowned) and busy.is_due(time_s):
            wanted = list(map(RegionOfInterest, busy.visit(drowned, time_s)))
        if len(points) and time_s - self._looked_coarsely_s >= self.settings.disturbed_sweep_s:
            self._looked_coarsely_s = time_s
            wanted += [roi for s in scales[1:] for roi in _round_large_changes(points, s, picture)]
        room = math.ceil(math.prod(picture) / REGION_PX**2)  # a sweep would be cheaper long before
        return [*wanted, *islice(_round_points(points, REGION_PX, picture), room)]


def _round_creepers(
    points: Array, busy: BusyPlaces, wanted: list[RegionOfInterest]
) -> list[RegionOfInterest]:
    points = _unexplained(points, wanted, busy.picture)
    points = points[~busy.holds(points)]
    return list(islice(_round_points(points, MIN_REGION_PX, busy.picture), MAX_CREEPERS))


def _round_points(points: Array, side: int, picture: Size) -> Iterator[RegionOfInterest]:
    """In their order, until each is well inside one."""
    while len(points):
        yield (roi := _around(points[0, 0], points[0, 1], side, 1, picture))
        points = points[1:][~inside(points[1:], np.array(roi.region), picture, MARGIN_PX)]


def _unexplained(points: Array, wanted: list[RegionOfInterest], picture: Size) -> Array:
    """The changes that are not looked at anyway. A coarse look would miss a small drone."""
    if (fine := [region for region, scale in wanted if scale == 1]) and len(points):
        points = points[~inside(points[:, None], np.array(fine), picture, MARGIN_PX).any(1)]
    return points


def inside(points: Array, regions: Array, picture: Size, margin: float) -> Array:
    """Whether points are well inside regions, broadcast. An edge of the picture needs no margin."""
    low = regions[..., :2]
    high = low + regions[..., 2:]
    past_low, short_of_high = points >= low + margin, points <= high - margin
    return ((past_low | (low == 0)) & (short_of_high | (high == picture))).all(-1)


def _unhidden(
    sweep: list[RegionOfInterest], hidden: Array | None
) -> tuple[list[RegionOfInterest], float]:
    """Each tile, cut down to what is shown of it. And the share of the work that is left."""
    if hidden is None:
        return sweep, 1.0
    tiles = []
    for (left, top, width, height), scale in sweep:
        shown = ~hidden[top : top + height, left : left + width]
        if (box := cv2.boundingRect(shown.view(np.uint8)))[2]:
            low, grid = np.array(box[:2]), scale * STRIDE
            high = np.minimum(low + box[2:] + grid, (width, height))
            low = np.maximum(low // grid - 1, 0) * grid
            x, y, width, height = np.concatenate([np.add(low, (left, top)), high - low]).tolist()
            tiles.append(RegionOfInterest((x, y, width, height), scale))
    return tiles, _work(tiles) / _work(sweep)


def _work(wanted: list[RegionOfInterest]) -> float:
    return sum(width * height / scale**2 for (_, _, width, height), scale in wanted)


def _following(expected: Array, scales: list[int], picture: Size) -> list[RegionOfInterest]:
    """An object between two scales gets both."""
    return [
        _around(x + side / 2, y + side / 2, side / scale + 2 * CONTEXT_PX, scale, picture)
        for x, y, side, _ in expected.tolist()
        for scale in scales
        if (scale == 1 or side >= SMALLEST_PX * scale)
        and (scale == scales[-1] or side <= LARGEST_PX * scale)
    ]


def _round_large_changes(points: Array, scale: int, picture: Size) -> Iterator[RegionOfInterest]:
    side = REGION_PX * scale
    least = LARGE_CHANGE * (side / (CELL * SHRINK)) ** 2
    while len(points) >= least:
        near = abs(points - points[0]).max(1) < side / 3
        if near.sum() >= least:
            x, y = points[near].mean(0).tolist()
            yield _around(x, y, REGION_PX, scale, picture)
        points = points[~near]


def _around(x: float, y: float, least_px: float, scale: int, picture: Size) -> RegionOfInterest:
    side = scale * max(math.ceil(least_px / STRIDE) * STRIDE, MIN_REGION_PX)

    def span(centre: float, length: int) -> tuple[int, int]:
        # On the grid of the network's cells, so that a region gives the answer that a sweep would.
        start = round((centre - side / 2) / (scale * FINEST_STRIDE)) * scale * FINEST_STRIDE
        return max(min(start, length - side), 0), min(side, length)

    (left, width), (top, height) = span(x, picture[0]), span(y, picture[1])
    return RegionOfInterest((left, top, width, height), scale)


@lru_cache(8)
def _sweep(picture: Size, scales: tuple[int, ...]) -> list[RegionOfInterest]:
    def spans(length: int, scale: int) -> list[tuple[int, int]]:
        if length <= scale * UNCUT_PX:
            return [(0, length)]
        overlap, stride = scale * TILE_OVERLAP_PX, scale * STRIDE
        beyond_overlap = length - overlap
        count = math.ceil(beyond_overlap / (scale * MAX_TILE_PX - overlap))
        step = math.ceil(beyond_overlap / count / stride) * stride
        return [
            (start, min(step + overlap, length - start)) for start in range(0, beyond_overlap, step)
        ]

    return [
        RegionOfInterest((x, y, width, height), scale)
        for scale in scales
        for y, height in spans(picture[1], scale)
        for x, width in spans(picture[0], scale)
    ]
