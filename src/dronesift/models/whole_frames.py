"""The papers' search: the detector on all of each frame."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from dronesift.boxes import Array
from dronesift.detections import Detections
from dronesift.models.detector import Found
from dronesift.models.device import inference_precision, out_of_memory_means
from dronesift.models.model import Model
from dronesift.models.predict_settings import PredictSettings
from dronesift.models.search import Finding
from dronesift.video.frame import Frame
from dronesift.video.window import Window

GPU_BATCH = 8  # one frame at a time would leave a GPU waiting for Python

Stem = Callable[[list[Frame]], Tensor]  # gives what `model.detector.stem` would


class WholeFrameSearch:
    def __init__(
        self, model: Model, settings: PredictSettings, new_stem: Callable[[Model], Stem]
    ) -> None:
        self.model, self.settings, self._new_stem = model, settings, new_stem
        self.delay = GPU_BATCH - 1 if model.device.type == "cuda" else 0
        self._size = (0, 0)
        self._batch: list[tuple[Tensor | None, dict[str, float]]] = []  # the stem's and the gate's
        self.start_run()

    def start_run(self) -> None:
        self._stem = self._new_stem(self.model)

    def gate(self, frame: Frame) -> tuple[bool, dict[str, float]]:
        """Whether the frame needs the detector, and the raw figures that say so."""
        return True, {}

    def look(
        self, window: Window, expected: Array, wanted: bool, hidden: Array | None
    ) -> list[Finding]:
        self._size = window.middle.size
        with self._inferring():
            is_open, measures = self.gate(window.middle)
            features = self._stem(window.frames) if wanted and is_open else None
        self._batch.append((features, measures))
        return self._detect() if len(self._batch) > self.delay else []

    def finish(self) -> list[Finding]:
        self.start_run()
        return self._detect()

    @contextmanager
    def _inferring(self) -> Iterator[None]:
        cure = "Lower DRONESIFT_WORKERS, or use a model with a smaller model.resize."
        with (
            torch.inference_mode(),
            inference_precision(self.model.device),
            out_of_memory_means(cure),
        ):
            yield

    def _detect(self) -> list[Finding]:
        batch, self._batch = self._batch, []
        found: Iterator[Found] = iter(())
        if searched := [features for features, _ in batch if features is not None]:
            limits = self.settings.min_score, self.settings.nms_iou
            with self._inferring():
                found = iter(self.model.detector.detect(torch.cat(searched), *limits))
        nothing = Detections.empty(self.model.card.classes)
        return [
            Finding(nothing, 0.0, False, measures)
            if features is None
            else Finding(self._placed(next(found)), 1.0, True, measures)
            for features, measures in batch
        ]

    def _placed(self, found: Found) -> Detections:
        card = self.model.card
        corners, objectness, probabilities = (tensor.cpu().double().numpy() for tensor in found)
        corners = corners * np.tile(np.divide(self._size, card.model.resize or self._size), 2)
        boxes = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]])
        found_here = Detections.untracked(card.classes, boxes, objectness, probabilities)
        return found_here.within(*self._size)
