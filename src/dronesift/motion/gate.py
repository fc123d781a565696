"""CUDM's decision to run the detector. Streaming applies it live; evaluation replays it."""

import math
from collections import deque
from collections.abc import Mapping

import numpy as np

from dronesift.common.settings import GateThresholds

# The normal level is this quantile of recent PSNR. Above the median, so that a drone that stays
# for most of the history does not become what is normal.
NORMAL_QUANTILE = 0.75
WARM_UP_FRAMES = 5


class PsnrGate:
    """Uses past frames only, so it needs no second pass and finds nothing in a calm clip."""

    def __init__(self, thresholds: GateThresholds) -> None:
        self.thresholds = thresholds
        self._history: deque[tuple[float, float]] = deque()  # time, PSNR
        self._held: deque[tuple[float, float]] = deque()  # time, drop

    def alarm(self, time_s: float, scores: Mapping[str, float]) -> float:
        """The largest drop below normal, in dB, within the hold time. Call once a frame, in order.

        `scores` has `psnr` and the three losses, NaN where no prediction could be made. A frame that
        cannot be judged, or whose prediction fails a loss limit, is infinitely suspect.
        """
        limits, psnr = self.thresholds, scores["psnr"]
        _forget(self._history, time_s - limits.history_s)
        _forget(self._held, time_s - limits.hold_s)
        trusted = all(scores[name] <= limit for name, limit in limits.loss_limits.items())
        if len(self._history) < WARM_UP_FRAMES or math.isnan(psnr):
            alarm = math.inf
        else:
            normal = float(np.quantile([past for _, past in self._history], NORMAL_QUANTILE))
            self._held.append((time_s, normal - psnr))
            alarm = max(drop for _, drop in self._held) if trusted else math.inf
        if not math.isnan(psnr):
            self._history.append((time_s, psnr))
        return alarm

    def opens(self, time_s: float, scores: Mapping[str, float]) -> bool:
        alarm = self.alarm(time_s, scores)
        return self.thresholds.limit_db is None or alarm >= self.thresholds.limit_db


def _forget(samples: deque[tuple[float, float]], before: float) -> None:
    while samples and samples[0][0] < before:
        samples.popleft()
