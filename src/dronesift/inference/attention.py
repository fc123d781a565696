"""Where sift's network looks in each frame."""

import math

import numpy as np

from dronesift.boxes import Array
from dronesift.common.settings import STRIDE, SearchSettings
from dronesift.dataset.shards import Region
from dronesift.models.head import FINEST_STRIDE
from dronesift.motion.change_gate import ChangeGate
from dronesift.video.frame import Frame

REGION_PX = 96
MARGIN_PX = 24  # a region answers only for points this far inside it
EDGE_PX = 12  # and what it finds nearer than this to a cut edge is only part of something
MAX_SHARE = 0.5  # of the picture; past this, one pass over all of it is cheaper than regions
DISTURBED_SWEEP_S = 0.12


class Attention:
    """Where a track is heading, where something changed, and now and then everywhere."""

    def __init__(self, settings: SearchSettings) -> None:
        self.settings = settings
        self._gate = ChangeGate(settings.min_change, settings.noise_factor)
        self._swept_s = -math.inf

    def regions(self, frame: Frame, followed: list[tuple[Array, Array]]) -> list[Region]:
        """`followed` has the expected centre and size of each track."""
        picture = frame.width, frame.height
        if not self.settings.gate:
            return [(0, 0, *picture)]
        change = self._gate.update(frame.luma)
        regions = [_around(centre, size.max(), picture) for centre, size in followed]
        points = np.zeros((0, 2)) if change.disturbed else change.points
        for region in regions:
            points = points[~inside(points, region, picture, MARGIN_PX)]
        room = MAX_SHARE * math.prod(picture) - sum(w * h for _, _, w, h in regions)
        while len(points) and room > 0:
            regions.append(_around(points[0], 0, picture))
            points = points[1:][~inside(points[1:], regions[-1], picture, MARGIN_PX)]
            room -= REGION_PX**2
        # A sweep finds what was hovering before we came, and what a moving camera hides.
        interval_s = DISTURBED_SWEEP_S if change.disturbed else self.settings.sweep_s
        if room <= 0 or frame.time_s - self._swept_s >= interval_s:
            self._swept_s = frame.time_s
            return [(0, 0, *picture)]
        return list(dict.fromkeys(regions))


def inside(points: Array, region: Region, picture: tuple[int, int], margin: float) -> Array:
    """Which points are well inside a region. An edge of the picture needs no margin."""
    low, high = np.array(region[:2]), np.add(region[:2], region[2:])
    low = np.where(low > 0, low + margin, -np.inf)
    high = np.where(high < picture, high - margin, np.inf)
    return np.asarray(((points >= low) & (points <= high)).all(axis=1))


def _around(centre: Array, object_px: float, picture: tuple[int, int]) -> Region:
    side = max(math.ceil((object_px + 2 * EDGE_PX) / STRIDE) * STRIDE, REGION_PX)
    size = np.minimum(side, picture)
    # On the grid of the network's cells, so that a region gives the answer that a sweep would.
    corner = np.round((centre - size / 2) / FINEST_STRIDE) * FINEST_STRIDE
    x, y = np.clip(corner, 0, picture - size)
    return int(x), int(y), int(size[0]), int(size[1])
