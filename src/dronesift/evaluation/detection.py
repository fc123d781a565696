"""Precision, recall and AP. A figure that the data cannot give is None, never 0 or NaN."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from dronesift.boxes import Array
from dronesift.classes import TARGET
from dronesift.evaluation.matching import Matches, match

STRICT_IOU = 0.5
LOOSE_IOU = 0.1  # says whether a tiny object was found and named, whatever its box's size
RECALLS = np.linspace(0, 1, 101)
SIZES = {
    "under_8px": (0, 8),
    "8_to_16px": (8, 16),
    "16_to_32px": (16, 32),
    "over_32px": (32, math.inf),
}
RESAMPLES = 1000
TAIL = 0.025  # on each side of an interval


def precision_curve(correct: Array, truths: int) -> Array:
    """The best precision at or beyond each of `RECALLS`, from detections in order of score."""
    hits = np.cumsum(correct)
    precision = np.maximum.accumulate((hits / np.arange(1, len(hits) + 1))[::-1])[::-1]
    return np.append(precision, 0)[np.searchsorted(hits / max(truths, 1), RECALLS)]


def average_precision(correct: Array, truths: int) -> float | None:
    return float(precision_curve(correct, truths).mean()) if truths else None


def _ap(matches: Matches) -> float | None:
    return average_precision(matches.correct, len(matches.truth_clips))


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if known else None


def best_f1_score(matches: Matches) -> float | None:
    """The score threshold with the highest F1, if anything correct was found."""
    if not matches.correct.any():
        return None
    f1 = (
        2
        * np.cumsum(matches.correct)
        / (np.arange(1, len(matches.scores) + 1) + len(matches.truth_clips))
    )
    can_cut = np.append(np.diff(matches.scores) < 0, True)  # a threshold cannot part equal scores
    return float(matches.scores[np.where(can_cut, f1, -1).argmax()])


class Scorer:
    """Every detection metric of one set of frames."""

    def __init__(self, detections: pd.DataFrame, labels: pd.DataFrame) -> None:
        frames = labels[["clip", "frame"]].drop_duplicates()
        self.detections, self.labels = detections.merge(frames), labels
        classes = sorted({TARGET, *labels["label"][~labels["ignore"]].dropna()})
        self.strict = {name: match(self.detections, labels, name, STRICT_IOU) for name in classes}
        self.loose = {name: match(self.detections, labels, name, LOOSE_IOU) for name in classes}

    def headline(self, threshold: float) -> dict[str, float | None]:
        return self._of_class(TARGET, threshold) | {
            "map": _mean(map(_ap, self.strict.values())),
            "map_loose": _mean(map(_ap, self.loose.values())),
        }

    def by_class(self, threshold: float) -> dict[str, Any]:
        return {
            name: {"boxes": len(matches.truth_clips)} | self._of_class(name, threshold)
            for name, matches in self.strict.items()
        }

    def by_size(self) -> dict[str, Any]:
        """Of the target class."""
        matches = {
            n: match(self.detections, self.labels, TARGET, STRICT_IOU, s) for n, s in SIZES.items()
        }
        return {name: {"boxes": len(m.truth_clips), "ap": _ap(m)} for name, m in matches.items()}

    def _of_class(self, name: str, threshold: float) -> dict[str, float | None]:
        matches = self.strict[name]
        kept = matches.correct[matches.scores >= threshold]
        hits, truths = int(kept.sum()), len(matches.truth_clips)
        return {
            "precision": hits / len(kept) if len(kept) else 0.0 if truths else None,
            "recall": hits / truths if truths else None,
            "f1": 2 * hits / (len(kept) + truths) if truths else None,
            "ap": _ap(matches),
            "ap_loose": _ap(self.loose[name]),
        }

    def intervals(self) -> dict[str, list[float] | None]:
        """95% intervals from resampling whole clips, since a clip's frames are much alike."""
        clips = pd.Index(self.labels["clip"].unique())
        shares = np.full(len(clips), 1 / len(clips))
        draws = np.random.default_rng(0).multinomial(len(clips), shares, RESAMPLES)
        intervals = {}
        for suffix, by_class in (("", self.strict), ("_loose", self.loose)):
            aps = {
                name: _resampled_aps(matches, clips, draws) for name, matches in by_class.items()
            }
            maps = [_mean(of_draw) for of_draw in zip(*aps.values(), strict=True)]
            for metric, values in ((f"ap{suffix}", aps[TARGET]), (f"map{suffix}", maps)):
                counted = [by_class[TARGET]] if values is aps[TARGET] else by_class.values()
                witnesses = {clip for matches in counted for clip in matches.truth_clips}
                intervals[metric] = _interval(values, len(witnesses)) if len(clips) > 1 else None
        return intervals

    def pr_curve(self) -> pd.DataFrame:
        matches = self.strict[TARGET]
        precision = precision_curve(matches.correct, len(matches.truth_clips))
        return pd.DataFrame({"recall": RECALLS, "precision": precision})


def _interval(resampled: list[float | None], clips: int) -> list[float] | None:
    """Resampling cannot show a kind of clip that the set lacks. So no interval is surer than that
    many flawless clips, or hopeless ones, would make it."""
    if not (known := [value for value in resampled if value is not None]):
        return None
    low, high = np.quantile(known, [TAIL, 1 - TAIL]).tolist()
    proven = TAIL ** (1 / clips)
    return [min(low, proven), max(high, 1 - proven)]


def _resampled_aps(matches: Matches, clips: pd.Index, draws: Array) -> list[float | None]:
    """`draws` says how many times each clip is in each resample."""
    useful = slice(
        np.flatnonzero(matches.correct).max(initial=-1) + 1
    )  # later misses change nothing
    found, truths = clips.get_indexer(matches.clips[useful]), clips.get_indexer(matches.truth_clips)
    return [
        average_precision(
            np.repeat(matches.correct[useful], times[found]), int(times[truths].sum())
        )
        for times in draws
    ]
