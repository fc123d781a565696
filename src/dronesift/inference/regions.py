"""sift's search: the network on a few regions of each frame, and tracks to judge what it finds."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import cv2
import numpy as np

from dronesift.boxes import NO_TRACK, Array, Detections, Region
from dronesift.common.settings import STRIDE, TARGET, PredictSettings
from dronesift.inference.attention import EDGE_PX, MARGIN_PX, Attention, inside
from dronesift.inference.search import Result
from dronesift.models.card import StoredModel
from dronesift.models.runtime import region_network
from dronesift.motion.tracker import CENTRE, CLASSES, PLACE, PRESENCE, SIZE, Tracker
from dronesift.video.frame import Frame

MIN_PRESENCE = 0.04
MAX_SPOTS = 50  # a frame, or a megapixel if that is more
BATCH_PX = 1 << 17  # the network's layers then stay in the cache


class RegionSearch:
    """Answers for every frame, wanted or not: the background and the tracks need them all."""

    def __init__(self, model: StoredModel, settings: PredictSettings) -> None:
        self.card, self.settings = model.card, settings
        self.delay = model.card.delay_frames - model.card.model.offsets[-1]
        self._network = region_network(model)
        self._labels = np.array(model.card.classes)
        self._nothing = np.zeros((0, 5 + len(self._labels)))
        self._track_numbers = count()
        self._size = (0, 0)
        self._unsettled: deque[tuple[Result, Array]] = deque()
        self._start_run()

    def _start_run(self) -> None:
        classes = self.card.classes
        self._attention = Attention(self.card.search)
        tracker = Tracker(len(classes), classes.index(TARGET), self.delay, self._track_numbers)
        self._tracker = tracker if self.card.search.tracks else None

    def look(self, window: list[Frame], wanted: bool) -> list[Result]:
        frame = window[len(window) // 2]
        self._size = frame.width, frame.height
        followed, resting = (
            self._tracker.plan(frame.index) if self._tracker else [self._nothing] * 2
        )
        regions, share = self._attention.look(frame, followed[:, PLACE])
        spots = self._spots(window, regions, resting) if regions else resting
        if self._tracker:
            self._tracker.update(frame.index, spots)
        measures = {"searched_share": share}
        self._unsettled.append(
            (Result(frame.index, frame.time_s, wanted, Detections.empty(), measures), spots)
        )
        return [self._settle()] if len(self._unsettled) > self.delay else []

    def finish(self) -> list[Result]:
        results = [self._settle() for _ in range(len(self._unsettled))]
        self._start_run()
        return results

    def _spots(self, window: list[Frame], regions: list[Region], resting: Array) -> Array:
        if len(resting):
            seen = inside(resting[:, None, CENTRE], np.array(regions), self._size, MARGIN_PX)
            resting = resting[~seen.any(1)]
        found = [self._candidates(window, batch) for batch in _batches(regions)]
        spots = np.concatenate([resting, *found])
        most = round(MAX_SPOTS * max(self._size[0] * self._size[1] / 1e6, 1))
        # Stricter than between classes: each box that is left will start or feed a track.
        best = cv2.dnn.NMSBoxes(_boxes(spots), spots[:, PRESENCE], 0, self.settings.nms_iou / 2)  # type: ignore[arg-type]
        return spots[np.asarray(best[:most], int)]

    def _candidates(self, window: list[Frame], regions: list[Region]) -> Array:
        """Spots in regions of one size, before NMS."""
        width, height = regions[0][2:]
        crops = np.empty((len(regions), len(window), 3, height, width), np.uint8)
        for (x, y, _, _), crop in zip(regions, crops, strict=True):
            for frame, planes in zip(window, crop, strict=True):
                frame.pixels.copy_rgb(x, y, planes)
        if width % STRIDE or height % STRIDE:
            missing = [(0, 0)] * 3 + [(0, -height % STRIDE), (0, -width % STRIDE)]
            crops = np.pad(crops, missing, mode="edge")
        rows = self._network(crops)
        which, row = np.nonzero(rows[..., PRESENCE] >= MIN_PRESENCE)
        spots, places = rows[which, row], np.array(regions)[which]
        spots[:, SIZE] -= spots[:, CENTRE]  # they were corners
        spots[:, CENTRE] += spots[:, SIZE] / 2 + places[:, :2]
        spots[:, CLASSES] /= spots[:, CLASSES].sum(1, keepdims=True)
        return spots[inside(spots[:, CENTRE], places, self._size, EDGE_PX)]

    def _settle(self) -> Result:
        result, spots = self._unsettled.popleft()
        tracks = np.full(len(spots), NO_TRACK)
        if self._tracker:
            tracks, spots = self._tracker.settle(result.frame)
        scores = spots[:, PRESENCE, None] * spots[:, CLASSES]
        row, number = np.nonzero(scores >= self.settings.min_score)
        if not len(row):
            return result
        found = Detections(
            _boxes(spots[row]), scores[row, number], self._labels[number], tracks[row]
        )
        return replace(result, detections=found.within(*self._size))


def _batches(regions: list[Region]) -> Iterator[list[Region]]:
    by_size = defaultdict(list)
    for region in regions:
        by_size[region[2:]].append(region)
    for (width, height), alike in by_size.items():
        step = max(BATCH_PX // (width * height), 1)
        yield from (alike[start : start + step] for start in range(0, len(alike), step))


def _boxes(spots: Array) -> Array:
    return np.hstack([spots[:, CENTRE] - spots[:, SIZE] / 2, spots[:, SIZE]])
