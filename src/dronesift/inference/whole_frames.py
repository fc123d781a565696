"""The papers' search: the detector on all of a frame, unless CUDM's gate skips it."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from dronesift.boxes import NO_TRACK, Detections
from dronesift.common.settings import PredictSettings
from dronesift.inference.search import Result
from dronesift.inference.sliding_stem import SlidingStem
from dronesift.models.card import StoredModel
from dronesift.models.detector import Found
from dronesift.models.device import inference_precision, out_of_memory_means, upload
from dronesift.models.inputs import resized
from dronesift.models.model import Model
from dronesift.models.predictor import LOSS_WEIGHTS, Predictor, prediction_errors, psnr
from dronesift.motion.psnr_gate import PsnrDrop, opens
from dronesift.video.frame import Frame

GPU_BATCH = 8  # one frame at a time would leave a GPU waiting for Python


class WholeFrameSearch:
    """Until evaluation has set its thresholds, the gate only measures."""

    def __init__(self, model: StoredModel, settings: PredictSettings) -> None:
        self.model, self.settings = Model.ready(model), settings
        self.delay = GPU_BATCH - 1 if self.model.device.type == "cuda" else 0
        self._gate = model.card.thresholds.gate if model.card.thresholds else None
        self._size = (0, 0)
        self._batch: list[tuple[Result, Tensor | None]] = []  # with what the stem gave
        self._start_run()

    def _start_run(self) -> None:
        self._stem = SlidingStem(self.model)
        self._drop = PsnrDrop(self._gate.history_s, self._gate.hold_s) if self._gate else None
        self._past: deque[Tensor] = deque()  # the predictor's input

    def look(self, window: list[Frame], wanted: bool) -> list[Result]:
        frame = window[len(window) // 2]
        self._size = frame.width, frame.height
        with self._inferring():
            measures = self._measure(self.model.predictor, frame) if self.model.predictor else {}
            if self._gate and self._drop:
                drop = self._drop.update(frame.time_s, measures["psnr"])
                wanted &= opens(self._gate, drop, measures)
            result = Result(frame.index, frame.time_s, wanted, Detections.empty(), measures)
            self._batch.append((result, self._stem(window) if wanted else None))
        return self._detect() if len(self._batch) > self.delay else []

    def finish(self) -> list[Result]:
        self._start_run()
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

    def _detect(self) -> list[Result]:
        batch, self._batch = self._batch, []
        found: Iterator[Found] = iter(())
        if features := [stem for _, stem in batch if stem is not None]:
            limits = self.settings.min_score, self.settings.nms_iou
            with self._inferring():
                found = iter(self.model.detector.detect(torch.cat(features), *limits))
        return [
            replace(result, detections=self._placed(next(found))) if result.searched else result
            for result, _ in batch
        ]

    def _placed(self, found: Found) -> Detections:
        card = self.model.card
        corners, scores, classes = (tensor.cpu().numpy() for tensor in found)
        corners = corners * np.tile(np.divide(self._size, card.model.resize or self._size), 2)
        boxes = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]])
        labels, tracks = np.array(card.classes)[classes], np.full(len(boxes), NO_TRACK)
        return Detections(boxes, scores, labels, tracks).within(*self._size)

    def _measure(self, predictor: Predictor, frame: Frame) -> dict[str, float]:
        settings = predictor.settings
        picture = upload(torch.from_numpy(frame.rgb())[None], self.model.device)
        self._past.append(resized(picture, settings.size))
        if len(self._past) <= settings.reach:
            return dict.fromkeys(["psnr", *LOSS_WEIGHTS], np.nan)
        frames = torch.cat(list(self._past)[:: settings.spacing])
        self._past.popleft()
        errors = prediction_errors(predictor, frames[None])
        errors = {"psnr": psnr(errors["intensity"])} | errors
        return dict(zip(errors, torch.cat(list(errors.values())).tolist(), strict=True))
