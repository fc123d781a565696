"""The papers' search: the detector on all of a frame, unless CUDM's gate skips it."""

from collections import deque
from itertools import pairwise

import numpy as np
import torch

from dronesift.boxes import NO_TRACK, Array, Detections
from dronesift.common.settings import FlowSettings, PredictSettings
from dronesift.inference.search import Result
from dronesift.models.detector import select
from dronesift.models.inputs import detector_input, resized
from dronesift.models.model import Model
from dronesift.models.predictor import LOSS_WEIGHTS, Predictor, prediction_errors, psnr
from dronesift.motion.flow import grey, quantised_flow
from dronesift.motion.psnr_gate import PsnrDrop, opens
from dronesift.video.frame import Frame


class WholeFrameSearch:
    """Until evaluation has set its thresholds, the gate only measures."""

    delay = 0

    def __init__(self, model: Model, settings: PredictSettings) -> None:
        self.model, self.settings = model, settings
        self._gate = model.card.thresholds.gate if model.card.thresholds else None
        self._drop = PsnrDrop(self._gate.history_s, self._gate.hold_s) if self._gate else None
        self._past: deque[Array] = deque()  # the predictor's input
        self._flows: dict[
            tuple[int, int], Array
        ] = {}  # of the last window, which the next overlaps

    @torch.inference_mode()
    def look(self, window: list[Frame], wanted: bool) -> list[Result]:
        frame = window[len(window) // 2]
        measures = self._measure(self.model.predictor, frame) if self.model.predictor else {}
        if self._gate and self._drop:
            wanted &= opens(self._gate, self._drop.update(frame.time_s, measures["psnr"]), measures)
        found = self._detect(window) if wanted else Detections.empty()
        return [Result(frame.index, frame.time_s, wanted, found, measures)]

    def finish(self) -> list[Result]:
        return []

    def _detect(self, window: list[Frame]) -> Detections:
        card, size = self.model.card, (window[0].width, window[0].height)
        flows = self._flows_of(window, card.flow) if card.flow else None
        pictures = detector_input(
            np.stack([frame.rgb for frame in window]), flows, card.model.resize
        )
        candidates = self.model.detector(torch.from_numpy(pictures)[None].to(self.model.device))
        found = select(candidates, 0, self.settings.min_score, self.settings.nms_iou)
        corners, scores, classes = (tensor.cpu().numpy() for tensor in found)
        corners = corners * np.tile(np.divide(size, pictures.shape[:1:-1]), 2)
        boxes = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]])
        return Detections(
            boxes, scores, np.array(card.classes)[classes], np.full(len(boxes), NO_TRACK)
        ).within(*size)

    def _flows_of(self, window: list[Frame], settings: FlowSettings) -> Array:
        known, self._flows = self._flows, {}
        for before, after in pairwise(window):
            if (pair := (before.index, after.index)) not in known:
                known[pair] = quantised_flow(grey(before.rgb), grey(after.rgb), settings)
            self._flows[pair] = known[pair]
        return np.stack([known[before.index, after.index] for before, after in pairwise(window)])

    def _measure(self, predictor: Predictor, frame: Frame) -> dict[str, float]:
        settings = predictor.settings
        self._past.append(resized(frame.rgb[None], settings.size)[0])
        if len(self._past) <= settings.reach:
            return dict.fromkeys(["psnr", *LOSS_WEIGHTS], np.nan)
        frames = np.stack(list(self._past)[:: settings.spacing])
        self._past.popleft()
        errors = prediction_errors(predictor, torch.from_numpy(frames)[None].to(self.model.device))
        return {
            name: value.item()
            for name, value in ({"psnr": psnr(errors["intensity"])} | errors).items()
        }
