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
from dronesift.models.search import Finding, Window
from dronesift.models.settings import STRIDE
from dronesift.models.sift.regions import EDGE_PX, RegionProposer, inside
from dronesift.models.sift.runtime import region_network
from dronesift.models.sift.search_settings import SiftSearchSettings
from dronesift.video.window import camera_shifts, overlap

MAX_OBJECTS = 400  # a frame, or a megapixel if that is more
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

    def look(self, window: Window, expected: Array, wanted: bool) -> list[Finding]:
        camera = window.camera[len(window.camera) // 2]
        regions, share = self._proposer.propose(window.middle, camera, expected)
        found = self._detect(window, regions) if regions else Detections.empty(self.classes)
        return [Finding(found, share, True, {})]

    def finish(self) -> list[Finding]:
        self._proposer = RegionProposer(self.settings)
        return []

    def _detect(self, window: Window, regions: list[Region]) -> Detections:
        rows = np.concatenate([self._candidates(window, batch) for batch in _batches(regions)])
        most = round(MAX_OBJECTS * max(math.prod(window.middle.size) / 1e6, 1))
        best = cv2.dnn.NMSBoxes(rows[:, :4], rows[:, 4], 0, self._nms_iou)  # type: ignore[arg-type]
        rows = rows[np.asarray(best[:most], int)]
        chances = rows[:, 5:] + 1e-9
        chances /= chances.sum(1, keepdims=True)
        return Detections.untracked(self.classes, rows[:, :4], rows[:, 4], chances)

    def _candidates(self, window: Window, regions: list[Region]) -> Array:
        """In regions of one size, before NMS: rows of a box, objectness and the classes."""
        rows = self._network(stabilised_crops(window, regions))
        which, row = np.nonzero(rows[..., 4] >= self.settings.min_objectness)
        rows, places = rows[which, row].astype(float), np.array(regions)[which]
        rows[:, 2:4] -= rows[:, :2]  # they were corners
        rows[:, :2] += places[:, :2]
        return rows[inside(rows[:, :2] + rows[:, 2:4] / 2, places, window.middle.size, EDGE_PX)]


def stabilised_crops(window: Window, regions: list[Region]) -> Array:
    """(regions, frames, 3, h, w). What a frame does not show is as in the middle one."""
    width, height = regions[0][2:]
    crops = np.empty((len(regions), len(window.frames), 3, height, width), np.uint8)
    shifts = camera_shifts(window.camera)
    for region, crop in zip(regions, crops, strict=True):
        for frame, shift, planes in zip(window.frames, shifts, crop, strict=True):
            shown, (x, y, w, h) = overlap(region, shift, frame.size)
            if (w, h) == (width, height):
                frame.pixels.copy_rgb(*shown[:2], planes)
                continue
            window.middle.pixels.copy_rgb(*region[:2], planes)
            if w and h:
                planes[:, y : y + h, x : x + w] = frame.rgb(shown)
    if width % STRIDE or height % STRIDE:
        missing = [(0, 0)] * 3 + [(0, -height % STRIDE), (0, -width % STRIDE)]
        crops = np.pad(crops, missing, mode="edge")
    return crops


def _batches(regions: list[Region]) -> Iterator[list[Region]]:
    by_size = defaultdict(list)
    for region in regions:
        by_size[region[2:]].append(region)
    for (width, height), alike in by_size.items():
        step = max(BATCH_PX // (width * height), 1)
        yield from (alike[start : start + step] for start in range(0, len(alike), step))
