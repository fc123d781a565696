"""CUDM's decision to run the detector. Streaming applies it live; evaluation replays it."""

import math
from collections import deque
from collections.abc import Mapping

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from dronesift.common.schema import Settings, Share
from dronesift.models.thresholds import Thresholds, ThresholdSettings

# The normal level is this quantile of recent PSNR. Above the median, so that a drone that stays
# for most of the history does not become what is normal.
NORMAL_QUANTILE = 0.75
WARM_UP_FRAMES = 5


class GateSettings(Settings):
    limit_db: float | None = None
    keep_drone_frames: Share = 0.99
    loss_quantile: Share = 0.999
    history_s: PositiveFloat = 10.0
    hold_s: NonNegativeFloat = 0.5


class GateThresholds(Settings):
    limit_db: float | None  # None keeps the gate open: validation had no drone to set it by
    loss_limits: dict[str, float]  # the paper's alpha, beta and gamma
    history_s: PositiveFloat
    hold_s: NonNegativeFloat


class CudmThresholdSettings(ThresholdSettings):
    gate: GateSettings = GateSettings()


class CudmThresholds(Thresholds):
    gate: GateThresholds | None = None


class PsnrDrop:
    """Uses past frames only, so it needs no second pass and finds nothing in a calm clip."""

    def __init__(self, history_s: float, hold_s: float) -> None:
        self.history_s, self.hold_s = history_s, hold_s
        self._history: deque[tuple[float, float]] = deque()  # time, PSNR
        self._held: deque[tuple[float, float]] = deque()  # time, drop

    def update(self, time_s: float, psnr: float) -> float:
        """The largest drop below normal, in dB, within the hold time. Call once a frame, in order.

        A frame that cannot be judged, with no prediction (NaN) or no past, is infinitely suspect.
        """
        if math.isnan(psnr):
            return math.inf
        _forget(self._history, time_s - self.history_s)
        _forget(self._held, time_s - self.hold_s)
        past = [value for _, value in self._history]
        self._history.append((time_s, psnr))
        if len(past) < WARM_UP_FRAMES:
            return math.inf
        self._held.append((time_s, float(np.quantile(past, NORMAL_QUANTILE)) - psnr))
        return max(drop for _, drop in self._held)


def opens(thresholds: GateThresholds, drop_db: float, losses: Mapping[str, float]) -> bool:
    """A prediction that fails a loss limit cannot vouch for its frame, whatever the PSNR."""
    trusted = all(losses[name] <= limit for name, limit in thresholds.loss_limits.items())
    return not trusted or thresholds.limit_db is None or drop_db >= thresholds.limit_db


def _forget(samples: deque[tuple[float, float]], before: float) -> None:
    while samples and samples[0][0] < before:
        samples.popleft()
