"""CUDM's search: the detector on all of a frame, unless the gate skips it."""

from collections import deque

import numpy as np
import torch
from torch import Tensor

from dronesift.models.card import StoredModel
from dronesift.models.cudm.frame_predictor import (
    LOSS_WEIGHTS,
    FramePredictor,
    prediction_errors,
    psnr,
)
from dronesift.models.cudm.gate import CudmThresholds, PsnrDrop, opens
from dronesift.models.inputs import resized, uploaded
from dronesift.models.model import Model
from dronesift.models.predict_settings import PredictSettings
from dronesift.models.whole_frames import WholeFrameSearch
from dronesift.models.yolo.sliding_stem import SlidingStem
from dronesift.video.frame import Frame


def start(model: StoredModel, settings: PredictSettings) -> "GatedSearch":
    return GatedSearch(model, settings)


class GatedSearch(WholeFrameSearch):
    """Until evaluation has set its thresholds, the gate only measures."""

    def __init__(self, stored: StoredModel, settings: PredictSettings) -> None:
        thresholds = stored.card.thresholds
        self._gate = thresholds.gate if isinstance(thresholds, CudmThresholds) else None
        super().__init__(Model.ready(stored), settings, SlidingStem)

    def start_run(self) -> None:
        super().start_run()
        self._drop = PsnrDrop(self._gate.history_s, self._gate.hold_s) if self._gate else None
        self._past: deque[Tensor] = deque()  # the predictor's input

    def gate(self, frame: Frame) -> tuple[bool, dict[str, float]]:
        measures = self._measure(frame)
        if not (self._gate and self._drop):
            return True, measures
        drop = self._drop.update(frame.time_s, measures["psnr"])
        return opens(self._gate, drop, measures), measures

    def _measure(self, frame: Frame) -> dict[str, float]:
        predictor = self.model.predictor
        assert isinstance(predictor, FramePredictor)
        settings = predictor.settings
        self._past.append(resized(uploaded(frame, self.model.device), settings.size))
        if len(self._past) <= settings.reach:
            return dict.fromkeys(["psnr", *LOSS_WEIGHTS], np.nan)
        frames = torch.cat(list(self._past)[:: settings.spacing])
        self._past.popleft()
        errors = prediction_errors(predictor, frames[None])
        errors = {"psnr": psnr(errors["intensity"])} | errors
        return dict(zip(errors, torch.cat(list(errors.values())).tolist(), strict=True))
