"""What a site is judged by: flights detected, seconds to the first alarm, false alarms an hour."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import gammaincinv

from dronesift.classes import ALARMS, TARGET
from dronesift.evaluation.detection import LOOSE_IOU
from dronesift.evaluation.matching import match
from dronesift.evaluation.replay import FRAME, Replay, with_steps
from dronesift.events.settings import MIN_LENGTH_S, EventSettings
from dronesift.tracking.linking import linked

CONFIDENCE = 0.95
THRESHOLDS = np.arange(1, 11) / 20  # to try. What is likelier there than not is always reported


class EventScorer:
    """Raises alarms as `scan` does by default, on the labelled frames."""

    def __init__(
        self,
        detections: pd.DataFrame,
        timeline: pd.DataFrame,
        labels: pd.DataFrame,
        delay_s: float,
        settings: EventSettings,
    ) -> None:
        """`timeline` has every frame, and `searched` where the model answered."""
        self._delay_s, self._ends = delay_s, timeline.groupby("clip")["time_s"].max()
        labelled = timeline.merge(labels[FRAME].drop_duplicates())
        self._replay = Replay(detections, labelled[labelled["searched"]], settings)
        self.hours = float(self._replay.frames["step_s"].sum()) / 3600
        self.labels = labels.merge(with_steps(labelled, settings))
        drones = self.labels[(self.labels["label"] == TARGET) & ~self.labels["ignore"]]
        self.labels["flight"] = _flights(drones)
        # A flight that is too brief, or is scored on too few frames, could raise no event.
        steps = self._replay.frames.rename(columns={"step_s": "scored_s"})
        flights = self.labels.merge(steps, how="left").groupby("flight")
        shortest_s = flights[["step_s", "scored_s"]].sum().min(axis="columns")
        self._starts = flights["time_s"].min()[shortest_s >= MIN_LENGTH_S]

    def at(self, threshold: float) -> dict[str, Any]:
        found = self._replay.boxes(threshold)
        found = found[found["label"].isin(ALARMS)]
        matches = match(found.assign(label=TARGET), self.labels, TARGET, LOOSE_IOU)
        flight = self.labels["flight"].reindex(matches.truth_rows).to_numpy()
        found = found.loc[matches.rows].assign(on_drone=matches.correct, flight=flight)
        # An alarm comes once its event is one, and the model's delay has passed.
        known_s = np.maximum(found["time_s"], found["alarm_s"]) + self._delay_s
        known_s = np.minimum(known_s, self._ends[found["clip"]].to_numpy())
        delays = (known_s.groupby(found["flight"]).min() - self._starts).dropna()

        events = found.groupby(["clip", "event", "label"], as_index=False)["on_drone"].any()
        false = events[~events["on_drone"]]
        drone_free = false[~false["clip"].isin(self.labels["clip"][self.labels["label"] == TARGET])]
        flights, hours = len(self._starts), self.hours
        return {
            "flights": flights,
            "flights_detected": len(delays) / flights if flights else None,
            "first_alarm_s": float(delays.median()) if len(delays) else None,
            "hours": hours,
            "false_alarms": len(false),
            "false_alarms_per_hour": len(false) / hours if hours else None,
            "false_alarms_per_hour_upper": poisson_upper(len(false)) / hours if hours else None,
            "drone_free_clips_alarmed": drone_free["clip"].nunique(),
            "drone_free_clips_called_drone": drone_free["clip"][
                drone_free["label"] == TARGET
            ].nunique(),
        }

    def threshold_for(self, false_alarms_per_hour: float, usual: float | None = None) -> float:
        """The lowest that keeps to that rate, but no lower than half the highest that loses no
        flight. Scores sink on another camera, so that is the room that it leaves.

        A `usual` one has been tried on more footage, so it stays unless it loses a flight.
        """
        figures = {float(threshold): self.at(threshold) for threshold in THRESHOLDS}
        most = max(f["flights_detected"] or 0 for f in figures.values())
        safe = max(t for t, f in figures.items() if (f["flights_detected"] or 0) == most)
        if usual is not None:
            return min(usual, safe)
        quiet = [
            t
            for t, f in figures.items()
            if t >= safe / 2 and f["false_alarms"] <= false_alarms_per_hour * self.hours
        ]
        # A rate that can only be met by losing flights is not met.
        return min([*quiet, safe])


def poisson_upper(count: int) -> float:
    """The highest mean that `count` events leave plausible. For none, it is about 3."""
    return float(gammaincinv(count + 1, CONFIDENCE))


def _flights(drones: pd.DataFrame) -> pd.Series:
    tracks = pd.Series(0, drones.index)
    for _, rows in drones.groupby("clip"):
        tracks[rows.index] = linked(rows, rows["time_s"].to_numpy(), None)
    return drones.groupby(["clip", tracks]).ngroup()
