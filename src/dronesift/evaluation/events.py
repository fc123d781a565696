"""What a site is judged by: flights detected, seconds to the first alarm, false alarms an hour."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import gammaincinv

from dronesift.boxes import NO_TRACK, XYWH, Detections
from dronesift.common.settings import TARGET, ScanSettings
from dronesift.evaluation.detection import LOOSE_IOU
from dronesift.evaluation.matching import match
from dronesift.motion.flights import MAX_GAP_S, FlightLinker

CONFIDENCE = 0.95
FRAME = ["clip", "frame"]


class EventScorer:
    """Raises the target's events as `scan` does by default, on the labelled frames."""

    def __init__(
        self, detections: pd.DataFrame, timeline: pd.DataFrame, labels: pd.DataFrame, delay: int
    ) -> None:
        """`timeline` has every frame, and `answered` where the model did. `delay` is in frames."""
        by_clip = timeline.groupby("clip")["time_s"]
        known_s = by_clip.shift(-delay).fillna(by_clip.transform("max"))
        labelled = timeline.assign(known_s=known_s).merge(labels[FRAME].drop_duplicates())
        frames = _with_steps(labelled[labelled["answered"]])
        self.hours = float(frames["step_s"].sum()) / 3600
        self.labels = labels.merge(_with_steps(labelled)).assign(score=1.0, track=NO_TRACK)
        self.detections = detections.loc[
            detections["label"] == TARGET, [*FRAME, "label", "score", *XYWH, "track"]
        ].merge(frames)

        flown = _linked(self.labels[(self.labels["label"] == TARGET) & ~self.labels["ignore"]])
        self.labels["flight"] = flown["flight"]
        self._starts = flown.groupby("flight")["time_s"].min()[_lasting(flown).unique()]

    def at(self, threshold: float) -> dict[str, Any]:
        found = _linked(self.detections[self.detections["score"] >= threshold])
        found = found[found["flight"].isin(_lasting(found))]
        matches = match(found, self.labels, TARGET, LOOSE_IOU)
        found = found.loc[matches.rows].assign(
            truth=self.labels["flight"].reindex(matches.truth_rows).to_numpy()
        )
        # An alarm comes once its event has lasted long enough, and the model's delay has passed.
        raised = found["known_s"].where(found["lasted"]).groupby(found["flight"]).transform("min")
        alarms = np.maximum(found["known_s"], raised).groupby(found["truth"]).min()
        delays = (alarms - self._starts).dropna()

        true = found["truth"].notna().groupby([found["clip"], found["flight"]]).any()
        false = true[~true].index.get_level_values("clip")
        drone_clips = self.labels["clip"][self.labels["label"] == TARGET]
        flights, hours = len(self._starts), self.hours
        return {
            "flights": flights,
            "flights_detected": len(delays) / flights if flights else None,
            "first_alarm_s": float(delays.median()) if len(delays) else None,
            "hours": hours,
            "false_alarms": len(false),
            "false_alarms_per_hour": len(false) / hours if hours else None,
            "false_alarms_per_hour_upper": poisson_upper(len(false)) / hours if hours else None,
            "drone_free_clips_alarmed": false[~false.isin(drone_clips)].nunique(),
        }


def poisson_upper(count: int) -> float:
    """The highest mean that `count` events leave plausible. For none, it is about 3."""
    return float(gammaincinv(count + 1, CONFIDENCE))


def _with_steps(frames: pd.DataFrame) -> pd.DataFrame:
    """Each frame stands for the time since the one before, unless a stretch is unlabelled."""
    steps = frames.groupby("clip")["time_s"].diff()
    return frames[[*FRAME, "time_s", "known_s"]].assign(step_s=steps.where(steps <= MAX_GAP_S, 0))


def _lasting(linked: pd.DataFrame) -> pd.Series:
    return linked["flight"][linked["lasted"]]


def _linked(rows: pd.DataFrame) -> pd.DataFrame:
    """Boxes gain their `flight`, and whether it had `lasted` long enough for an event by then."""
    rows = rows.sort_values(FRAME, kind="stable")
    clips, times, steps = (rows[name].to_numpy() for name in ("clip", "time_s", "step_s"))
    columns = [rows[name].to_numpy() for name in (XYWH, "score", "label", "track")]
    numbers, seen_s = np.zeros(len(rows), int), np.zeros(len(rows))
    linker = FlightLinker()
    for here in np.split(np.arange(len(rows)), np.flatnonzero(~rows.duplicated(FRAME)))[1:]:
        first = here[0]
        linker.ended(times[first] if clips[first] == clips[first - 1] else np.inf)
        flights = linker.update(times[first], steps[first], Detections(*(c[here] for c in columns)))
        numbers[here], seen_s[here] = zip(*((f.number, f.seen_s) for f in flights), strict=True)
    return rows.assign(flight=numbers, lasted=seen_s >= ScanSettings().min_length_s)
