"""sift's search: the network on a few regions of each frame."""

import math
from collections import defaultdict
from collections.abc import Iterator

import cv2
import numpy as np

from dronesift.boxes import Array, Region
from dronesift.detections import Detections
from dronesift.models.card import StoredModel
from dronesift.models.predict_settings import PredictSettings
from dronesift.models.search import Finding
from dronesift.models.settings import STRIDE
from dronesift.models.sift.regions import (
    EDGE_PX,
    SMALLEST_PX,
    RegionOfInterest,
    RegionProposer,
    inside,
)
from dronesift.models.sift.runtime import region_network
from dronesift.models.sift.search_settings import SiftSearchSettings
from dronesift.video.window import Window, camera_shifts, overlap

MAX_OBJECTS = 400  # a frame, or a megapixel if that is more
SURE_ENOUGH, LEAST_SIZE = 0.75, 0.28  # as shares of what a coarser scale finds in the same place
BATCH_PX = 1 << 17  # the network's layers then stay in the cache


def start(model: StoredModel, settings: PredictSettings) -> "RegionSearch":
    return RegionSearch(model, settings)


class RegionSearch:
    """Answers for every frame, wanted or not: the gate's background needs them all."""

    delay = 0

    def __init__(self, model: StoredModel, settings: PredictSettings) -> None:
        assert isinstance(model.card.search, SiftSearchSettings)
        self.settings, self.classes = model.card.search, model.card.classes
        # Stricter than for other models: each box that is left will start or feed a track.
        self._nms_iou = settings.nms_iou / 2
        self._network = region_network(model, self.settings.int8)
        self._proposer = RegionProposer(self.settings)

    def look(
        self, window: Window, expected: Array, wanted: bool, hidden: Array | None
    ) -> list[Finding]:
        camera = window.camera[len(window.camera) // 2]
        regions, share = self._proposer.propose(window.middle, camera, expected, hidden)
        found = self._detect(window, regions) if regions else Detections.empty(self.classes)
        return [Finding(found, share, True, {})]

    def finish(self) -> list[Finding]:
        self._proposer = RegionProposer(self.settings)
        return []

    def _detect(self, window: Window, wanted: list[RegionOfInterest]) -> Detections:
        by_scale = defaultdict(list)
        for batch in _batches(wanted):
            by_scale[batch[0].scale].append(self._candidates(window, batch))
        rows, *coarser = (self._best(np.concatenate(by_scale[s])) for s in sorted(by_scale))
        for coarse in coarser:
            rows = _one_scale_each(rows, coarse)
        rows = rows[: round(MAX_OBJECTS * max(math.prod(window.middle.size) / 1e6, 1))]
        chances = rows[:, 5:] + 1e-9
        chances /= chances.sum(1, keepdims=True)
        return Detections.untracked(self.classes, rows[:, :4], rows[:, 4], chances)

    def _best(self, rows: Array) -> Array:
        best = cv2.dnn.NMSBoxes(rows[:, :4], rows[:, 4], 0, self._nms_iou)  # type: ignore[arg-type]
        return rows[np.asarray(best, int)]

    def _candidates(self, window: Window, alike: list[RegionOfInterest]) -> Array:
        """In regions of one size and scale, before NMS: rows of a box, objectness and classes."""
        regions, scale = [roi.region for roi in alike], alike[0].scale
        rows = self._network(_padded(stabilised_crops(window, regions, scale)))
        which, row = np.nonzero(rows[..., 4] >= self.settings.min_objectness)
        rows, places = rows[which, row].astype(float), np.array(regions)[which]
        rows[:, 2:4] -= rows[:, :2]  # they were corners
        if scale > 1:
            large = rows[:, 2:4].max(1) >= SMALLEST_PX
            rows, places = rows[large], places[large]
            rows[:, :4] *= scale
        rows[:, :2] += places[:, :2]
        return rows[inside(_centres(rows), places, window.middle.size, EDGE_PX * scale)]


def _one_scale_each(fine: Array, coarse: Array) -> Array:
    """What both scales find is the finer one's. What lies on a larger object is a part of it."""
    offsets = abs(_centres(fine)[:, None] - _centres(coarse)) / coarse[:, 2:4]
    offsets = offsets.max(2)
    as_sure = fine[:, None, 4] >= SURE_ENOUGH * coarse[:, 4]
    as_large = fine[:, None, 2:4].max(2) >= LEAST_SIZE * coarse[:, 2:4].max(1)
    new = ~((offsets < 0.25) & as_sure & as_large).any(0)
    whole = new & ((coarse[:, 4] > 0.5) | (coarse[:, 4] > fine[:, None, 4]))
    parts = ((offsets < 0.6) & whole).any(1)
    rows = np.concatenate([fine[~parts], coarse[new]])
    return rows[np.argsort(-rows[:, 4], kind="stable")]


def _centres(rows: Array) -> Array:
    return rows[:, :2] + rows[:, 2:4] / 2


def stabilised_crops(window: Window, regions: list[Region], scale: int = 1) -> Array:
    """(regions, frames, 3, h, w), shrunk. What a frame does not show is as in the middle one."""
    size = width, height = RegionOfInterest(regions[0], scale).input_size
    crops = np.empty((len(regions), len(window.frames), 3, height, width), np.uint8)
    shifts, middle = camera_shifts(window.camera), window.middle
    for (left, top, *sides), crop in zip(regions, crops, strict=True):
        # A whole multiple of its size, which shrinks fastest.
        region = left, top, min(width * scale, sides[0]), min(height * scale, sides[1])
        for frame, shift, planes in zip(window.frames, shifts, crop, strict=True):
            shown, part = overlap(region, shift, frame.size) if any(shift) else (region, region)
            if shown[2:] == region[2:]:
                frame.rgb_as(shown, size, planes)
                continue
            middle.rgb_as(region, size, planes)
            x, y, w, h = (n // scale for n in part)
            if w and h:
                planes[:, y : y + h, x : x + w] = frame.rgb_as(
                    (*shown[:2], w * scale, h * scale), (w, h)
                )
    return crops


def _padded(crops: Array) -> Array:
    height, width = crops.shape[-2:]
    if width % STRIDE or height % STRIDE:
        missing = [(0, 0)] * 3 + [(0, -height % STRIDE), (0, -width % STRIDE)]
        crops = np.pad(crops, missing, mode="edge")
    return crops


def _batches(wanted: list[RegionOfInterest]) -> Iterator[list[RegionOfInterest]]:
    by_kind = defaultdict(list)
    for roi in wanted:
        by_kind[roi.region[2:], roi.scale].append(roi)
    for alike in by_kind.values():
        step = max(BATCH_PX // math.prod(alike[0].input_size), 1)
        yield from (alike[start : start + step] for start in range(0, len(alike), step))
