"""The one streaming path: push a frame, get the results that are ready, flush at the end."""

from collections import deque
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import torch

from dronesift.boxes import Array, Detections, areas, clip_boxes
from dronesift.common.settings import FlowSettings, PredictSettings
from dronesift.models.detector import select
from dronesift.models.inputs import detector_input, resized, window_indices
from dronesift.models.model import Model
from dronesift.models.predictor import LOSS_WEIGHTS, Predictor, prediction_errors, psnr
from dronesift.motion.flow import grey, quantised_flow
from dronesift.motion.gate import PsnrDrop, opens
from dronesift.video.frame import Frame


@dataclass(frozen=True)
class Result:
    frame: int
    time_s: float
    searched: bool  # False when the gate or the caller passed over it: nothing was looked for
    detections: Detections
    gate_scores: dict[str, float]


@dataclass
class _Held:
    """A frame that windows still need, with the work already done on it."""

    frame: Frame
    search: bool
    gate_scores: dict[str, float] = field(default_factory=dict)
    flow: Array | None = None  # from the frame before


class Stream:
    """Gives one result for each frame of one clip, in order, `delay` frames late.

    A model with thresholds applies them, gate included. One without reports all that scores
    `settings.min_score`, and its gate only measures. `only` limits the search to some frames.
    """

    def __init__(
        self,
        model: Model,
        settings: PredictSettings | None = None,
        only: Container[int] | None = None,
    ) -> None:
        self.model, self.settings, self.only = model, settings or PredictSettings(), only
        self.delay = model.card.model.window // 2
        thresholds = model.card.thresholds
        self._min_score = thresholds.score if thresholds else self.settings.min_score
        self._gate = thresholds.gate if thresholds else None
        self._drop = PsnrDrop(self._gate.history_s, self._gate.hold_s) if self._gate else None
        self._held: deque[_Held] = deque(maxlen=model.card.model.window)
        self._waiting = 0  # how many of the newest held frames have no result yet
        self._past: deque[Array] = deque()  # the predictor's input

    def run(self, frames: Iterable[Frame]) -> Iterator[Result]:
        for frame in frames:
            yield from self.push(frame)
        yield from self.flush()

    def push(self, frame: Frame) -> list[Result]:
        # A window never spans lost frames or a change of size: each is the end of one clip.
        results = self.flush() if self._held and not _follows(self._held[-1].frame, frame) else []
        held = _Held(frame, search=self.only is None or frame.index in self.only)
        if self.model.predictor:
            held.gate_scores = self._score(self.model.predictor, frame)
        if self._gate and self._drop:
            drop_db = self._drop.update(frame.time_s, held.gate_scores["psnr"])
            held.search &= opens(self._gate, drop_db, held.gate_scores)
        self._held.append(held)
        self._waiting += 1
        if self._waiting > self.delay:
            results.append(self._answer())
        return results

    def flush(self) -> list[Result]:
        results = [self._answer() for _ in range(self._waiting)]
        self._held.clear()
        self._past.clear()
        return results

    def _answer(self) -> Result:
        position = len(self._held) - self._waiting
        self._waiting -= 1
        held = self._held[position]
        found = (
            self._detect(self._window(position), held.frame) if held.search else Detections.empty()
        )
        return Result(held.frame.index, held.frame.time_s, held.search, found, held.gate_scores)

    def _window(self, position: int) -> Array:
        card = self.model.card
        window = [
            self._held[i]
            for i in window_indices(position, card.model.window, 0, len(self._held) - 1)
        ]
        flows = (
            np.stack([_flow(a, b, card.flow) for a, b in pairwise(window)]) if card.flow else None
        )
        return detector_input(
            np.stack([held.frame.rgb for held in window]), flows, card.model.resize
        )

    @torch.inference_mode()
    def _detect(self, window: Array, frame: Frame) -> Detections:
        candidates = self.model.detector(torch.from_numpy(window)[None].to(self.model.device))
        found = select(candidates, 0, self._min_score, self.settings.nms_iou)
        corners, scores, classes = (tensor.cpu().numpy() for tensor in found)
        corners = corners * np.tile(
            [frame.width / window.shape[3], frame.height / window.shape[2]], 2
        )
        boxes = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]])
        boxes = clip_boxes(boxes, frame.width, frame.height).astype(np.float32)
        seen = areas(boxes) > 0  # not wholly in the padding
        return Detections(
            boxes[seen], scores[seen], np.array(self.model.card.classes)[classes[seen]]
        )

    @torch.inference_mode()
    def _score(self, predictor: Predictor, frame: Frame) -> dict[str, float]:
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


def _follows(before: Frame, after: Frame) -> bool:
    return (before.index + 1, before.width, before.height) == (
        after.index,
        after.width,
        after.height,
    )


def _flow(before: _Held, after: _Held, settings: FlowSettings) -> Array:
    if before is after:
        return np.zeros((2, after.frame.height, after.frame.width), np.int8)
    if after.flow is None:
        after.flow = quantised_flow(grey(before.frame.rgb), grey(after.frame.rgb), settings)
    return after.flow
