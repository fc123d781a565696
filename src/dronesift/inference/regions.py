"""sift's search: look where something changed or a track is, and now and then everywhere."""

import math
from collections import defaultdict, deque

import numpy as np
import torch
from torchvision.ops import nms

from dronesift.boxes import NO_TRACK, Array, Detections
from dronesift.common.settings import STRIDE, TARGET, PredictSettings
from dronesift.dataset.shards import Region
from dronesift.inference.search import Result
from dronesift.models.model import Model
from dronesift.motion.change_gate import ChangeGate
from dronesift.motion.tracker import Spot, Tracker
from dronesift.video.frame import Frame

REGION_PX = 96
MARGIN_PX = 24  # a region answers only for points this far inside it
EDGE_PX = 12  # and what it finds nearer than this to a cut edge is only part of something
MAX_SHARE = 0.5  # of the picture; past this, one pass over all of it is cheaper than regions
DISTURBED_SWEEP_S = 0.12
MIN_PRESENCE = 0.04
MAX_SPOTS = 50


class RegionSearch:
    """Looks at every frame, wanted or not: the background and the tracks need them all."""

    def __init__(self, model: Model, settings: PredictSettings) -> None:
        self.model, self.settings, self.search = model, settings, model.card.search
        self.delay = self.search.delay_frames if self.search.tracks else 0
        self._gate = ChangeGate(self.search.min_change, self.search.noise_factor)
        self._tracker = Tracker(model.card.classes.index(TARGET))
        self._swept_s = -math.inf
        self._size = (0, 0)
        self._unsettled: deque[tuple[int, float, bool, float, list[Spot]]] = deque()

    def look(self, window: list[Frame], wanted: bool) -> list[Result]:
        frame = window[len(window) // 2]
        self._size = frame.width, frame.height
        regions = self._regions(frame)
        spots = self._spots(window, regions) if regions else []
        if self.search.tracks:
            self._tracker.update(frame.index, spots)
        share = sum(w * h for _, _, w, h in regions) / (frame.width * frame.height)
        self._unsettled.append((frame.index, frame.time_s, wanted, share, spots))
        return [self._settle()] if len(self._unsettled) > self.delay else []

    def finish(self) -> list[Result]:
        return [self._settle() for _ in range(len(self._unsettled))]

    def _regions(self, frame: Frame) -> list[Region]:
        whole = [(0, 0, *self._size)]
        if not self.search.gate:
            return whole
        change = self._gate.update(frame.luma)
        # A sweep finds what was hovering before we came, and what a moving camera hides.
        due = frame.time_s - self._swept_s >= (
            DISTURBED_SWEEP_S if change.disturbed else self.search.sweep_s
        )
        regions = [
            self._region(centre, size.max()) for centre, size in self._tracker.followed(frame.index)
        ]
        points = np.zeros((0, 2)) if change.disturbed else change.points
        for region in regions:
            points = points[~self._inside(points, region, MARGIN_PX)]
        room = MAX_SHARE * frame.width * frame.height - sum(w * h for _, _, w, h in regions)
        while len(points) and room > 0:
            regions.append(self._region(points[0], 0))
            points, room = (
                points[1:][~self._inside(points[1:], regions[-1], MARGIN_PX)],
                room - REGION_PX**2,
            )
        if due or room <= 0:
            self._swept_s = frame.time_s
            return whole
        return list(dict.fromkeys(regions))

    def _region(self, centre: Array, object_px: float) -> Region:
        side = max(math.ceil((object_px + 2 * EDGE_PX) / STRIDE) * STRIDE, REGION_PX)
        size = np.minimum(side, self._size)
        # On the grid of the network's cells, so that a region gives the answer that a sweep would.
        x, y = (
            np.clip(np.round((centre - size / 2) / 8) * 8, 0, self._size - size)
            .astype(int)
            .tolist()
        )
        return x, y, int(size[0]), int(size[1])

    def _inside(self, points: Array, region: Region, margin: float) -> Array:
        """An edge of the picture needs no margin."""
        low, high = np.array(region[:2]), np.add(region[:2], region[2:])
        low, high = (
            np.where(low > 0, low + margin, -np.inf),
            np.where(high < self._size, high - margin, np.inf),
        )
        return ((points >= low) & (points <= high)).all(axis=1)

    @torch.inference_mode()
    def _spots(self, window: list[Frame], regions: list[Region]) -> list[Spot]:
        batches = defaultdict(list)
        for region in regions:
            batches[region[2:]].append(region)
        found = []  # rows of x1, y1, x2, y2, presence, then the classes
        for batch in batches.values():
            crops = np.array(
                [[f.rgb[:, y : y + h, x : x + w] for f in window] for x, y, w, h in batch]
            )
            boxes, objectness, classes, _ = self.model.detector(
                torch.from_numpy(crops).to(self.model.device)
            )
            tables = torch.cat([boxes, objectness[..., None].sigmoid(), classes.sigmoid()], -1)
            for region, table in zip(batch, tables.cpu().numpy(), strict=True):
                rows = table[table[:, 4] >= MIN_PRESENCE]
                rows[:, :4] += np.tile(region[:2], 2)
                found.append(rows[self._inside((rows[:, :2] + rows[:, 2:4]) / 2, region, EDGE_PX)])
        rows = np.concatenate(found)
        best = nms(
            torch.from_numpy(rows[:, :4]), torch.from_numpy(rows[:, 4]), self.settings.nms_iou / 2
        )
        return [
            Spot(
                (row[:2] + row[2:4]) / 2, row[2:4] - row[:2], float(row[4]), row[5:] / row[5:].sum()
            )
            for row in rows[best[:MAX_SPOTS].numpy()]
        ]

    def _settle(self) -> Result:
        index, time_s, wanted, share, spots = self._unsettled.popleft()
        tracks = [NO_TRACK] * len(spots)
        if self.search.tracks:
            settled = self._tracker.settle(index)
            tracks, spots = list(settled), list(settled.values())
        found = Detections.empty()
        if wanted and spots:
            centres, sizes, presence, classes = map(np.array, zip(*spots, strict=True))
            scores = presence[:, None] * classes
            row, number = np.nonzero(scores >= self.settings.min_score)
            boxes, labels = (
                np.hstack([centres - sizes / 2, sizes]),
                np.array(self.model.card.classes),
            )
            found = Detections(
                boxes[row], scores[row, number], labels[number], np.array(tracks)[row]
            ).within(*self._size)
        return Result(index, time_s, wanted, found, {"searched_share": share})
