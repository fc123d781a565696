"""sift's search: the network on a few regions of each frame, and tracks to judge what it finds."""

from collections import defaultdict, deque
from dataclasses import replace

import numpy as np
import torch
from torchvision.ops import nms

from dronesift.boxes import NO_TRACK, Array, Detections
from dronesift.common.settings import TARGET, PredictSettings
from dronesift.dataset.shards import Region
from dronesift.inference.attention import EDGE_PX, Attention, inside
from dronesift.inference.search import Result
from dronesift.models.model import Model
from dronesift.motion.tracker import Spot, Tracker
from dronesift.video.frame import Frame

MIN_PRESENCE = 0.04
MAX_SPOTS = 50


class RegionSearch:
    """Looks at every frame, wanted or not: the background and the tracks need them all."""

    def __init__(self, model: Model, settings: PredictSettings) -> None:
        self.model, self.settings = model, settings
        search = model.card.search
        self.delay = search.delay_frames if search.tracks else 0
        self._attention = Attention(search)
        self._tracker = Tracker(model.card.classes.index(TARGET)) if search.tracks else None
        self._size = (0, 0)
        self._unsettled: deque[tuple[Result, list[Spot]]] = deque()

    def look(self, window: list[Frame], wanted: bool) -> list[Result]:
        frame = window[len(window) // 2]
        self._size = frame.width, frame.height
        followed = self._tracker.followed(frame.index) if self._tracker else []
        regions = self._attention.regions(frame, followed)
        spots = self._spots(window, regions) if regions else []
        if self._tracker:
            self._tracker.update(frame.index, spots)
        share = sum(w * h for _, _, w, h in regions) / (frame.width * frame.height)
        measures = {"searched_share": share}
        result = Result(frame.index, frame.time_s, wanted, Detections.empty(), measures)
        self._unsettled.append((result, spots))
        return [self._settle()] if len(self._unsettled) > self.delay else []

    def finish(self) -> list[Result]:
        return [self._settle() for _ in range(len(self._unsettled))]

    def _spots(self, window: list[Frame], regions: list[Region]) -> list[Spot]:
        by_size = defaultdict(list)
        for region in regions:
            by_size[region[2:]].append(region)
        found = []
        for batch in by_size.values():
            for region, table in zip(batch, self._candidates(window, batch), strict=True):
                rows = table[table[:, 4] >= MIN_PRESENCE]
                rows[:, :4] += np.tile(region[:2], 2)
                centres = (rows[:, :2] + rows[:, 2:4]) / 2
                found.append(rows[inside(centres, region, self._size, EDGE_PX)])
        merged = torch.from_numpy(np.concatenate(found))
        # Stricter than between classes: each box that is left will start or feed a track.
        best = merged[nms(merged[:, :4], merged[:, 4], self.settings.nms_iou / 2)[:MAX_SPOTS]]
        return [_spot(row) for row in best.numpy()]

    @torch.inference_mode()
    def _candidates(self, window: list[Frame], regions: list[Region]) -> Array:
        """For each region, rows of x1, y1, x2, y2, presence, and then the classes."""
        crops = [[f.rgb[:, y : y + h, x : x + w] for f in window] for x, y, w, h in regions]
        found = self.model.detector(torch.from_numpy(np.array(crops)).to(self.model.device))
        chances = torch.cat([found.objectness[..., None], found.classes], -1).sigmoid()
        return torch.cat([found.boxes, chances], -1).cpu().numpy()

    def _settle(self) -> Result:
        result, spots = self._unsettled.popleft()
        tracks = [NO_TRACK] * len(spots)
        if self._tracker:
            settled = self._tracker.settle(result.frame)
            tracks, spots = list(settled), list(settled.values())
        if not (result.searched and spots):
            return result
        centres, sizes, presence, classes = map(np.array, zip(*spots, strict=True))
        boxes, scores = np.hstack([centres - sizes / 2, sizes]), presence[:, None] * classes
        row, number = np.nonzero(scores >= self.settings.min_score)
        labels = np.take(self.model.card.classes, number)
        found = Detections(boxes[row], scores[row, number], labels, np.take(tracks, row))
        return replace(result, detections=found.within(*self._size))


def _spot(row: Array) -> Spot:
    low, high, classes = row[:2], row[2:4], row[5:]
    return Spot((low + high) / 2, high - low, float(row[4]), classes / classes.sum())
