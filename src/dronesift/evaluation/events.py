"""What a site is judged by: flights detected, seconds to the first alarm, false alarms an hour."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import gammaincinv

from dronesift.boxes import XYWH
from dronesift.classes import TARGET
from dronesift.detections import Detections
from dronesift.evaluation.detection import LOOSE_IOU
from dronesift.evaluation.matching import match
from dronesift.events.builder import EventBuilder, faintest_score
from dronesift.events.event import Event
from dronesift.events.settings import EventSettings
from dronesift.tracking.linking import linked

CONFIDENCE = 0.95
FRAME = ["clip", "frame"]


class EventScorer:
    """Raises the target's events as `scan` does by default, on the labelled frames."""

    def __init__(
        self,
        detections: pd.DataFrame,
        timeline: pd.DataFrame,
        labels: pd.DataFrame,
        delay_s: float,
        settings: EventSettings,
    ) -> None:
        """`timeline` has every frame, and `searched` where the model answered."""
        self.settings = settings
        ends = timeline.groupby("clip")["time_s"].transform("max")
        timeline = timeline.assign(known_s=np.minimum(timeline["time_s"] + delay_s, ends))
        labelled = timeline.merge(labels[FRAME].drop_duplicates())
        frames = self._with_steps(labelled[labelled["searched"]])
        self.hours = float(frames["step_s"].sum()) / 3600
        self.objects, self.classes = _objects(detections)
        self.objects = self.objects.merge(frames)

        self.labels = labels.merge(self._with_steps(labelled))
        drones = self.labels[(self.labels["label"] == TARGET) & ~self.labels["ignore"]]
        drones = drones.assign(score=1.0, track=0, p0=1.0)
        for _, rows in drones.groupby("clip"):
            drones.loc[rows.index, "track"] = linked(rows, rows["time_s"].to_numpy(), None)
        flown = self._alarms(drones, (TARGET,), threshold=1)
        self.labels["flight"] = flown["event"]
        self._starts = flown.groupby("event")["time_s"].min()

    def at(self, threshold: float) -> dict[str, Any]:
        found = self._alarms(self.objects, self.classes, threshold).assign(label=TARGET)
        matches = match(found, self.labels, TARGET, LOOSE_IOU)
        flight = self.labels["flight"].reindex(matches.truth_rows).to_numpy()
        found = found.loc[matches.rows].assign(on_drone=matches.correct, flight=flight)
        # An alarm comes once its event has been raised, and the model's delay has passed.
        alarms = np.maximum(found["known_s"], found["raised_s"]).groupby(found["flight"]).min()
        delays = (alarms - self._starts).dropna()

        true = found.groupby(["clip", "event"])["on_drone"].any()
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

    def _with_steps(self, frames: pd.DataFrame) -> pd.DataFrame:
        """Each frame stands for the time since the one before, unless a stretch is unlabelled."""
        steps = frames.groupby("clip")["time_s"].diff()
        steps = steps.where(steps <= self.settings.max_gap_s, 0)
        return frames[[*FRAME, "time_s", "known_s"]].assign(step_s=steps)

    def _alarms(
        self, objects: pd.DataFrame, classes: tuple[str, ...], threshold: float
    ) -> pd.DataFrame:
        """The boxes of the target's events, with their `event` and when it was `raised_s`."""
        objects = objects[objects["score"] >= faintest_score(threshold, self.settings)]
        objects = objects.sort_values(FRAME, kind="stable")
        chances = [f"p{number}" for number in range(len(classes))]
        columns = (objects[name].to_numpy() for name in (XYWH, "score", chances, "track"))
        everything = Detections(classes, *columns)
        clocks = objects[["time_s", "step_s", "known_s"]].to_numpy().tolist()
        new_clip = ~objects.duplicated("clip").to_numpy()
        events: list[Event] = []
        raised: dict[Event, float] = {}
        for start, stop in pairwise([*np.flatnonzero(~objects.duplicated(FRAME)), len(objects)]):
            if new_clip[start]:
                builder = EventBuilder(threshold, settings=self.settings)
            time_s, step_s, known_s = clocks[start]
            for state, event in builder.update(time_s, step_s, found := everything[start:stop]):
                if state != "end" and event.label == TARGET:
                    raised.setdefault(event, known_s)
            events += map(builder.event_of, found.tracks.tolist())
        numbers = {event: n for n, event in enumerate(raised) if event.label == TARGET}
        objects = objects.assign(
            event=np.array([numbers.get(event, np.nan) for event in events], float),
            raised_s=np.array([raised.get(event, np.nan) for event in events], float),
        )
        return objects[objects["event"].notna() & (objects["score"] >= threshold)]


def poisson_upper(count: int) -> float:
    """The highest mean that `count` events leave plausible. For none, it is about 3."""
    return float(gammaincinv(count + 1, CONFIDENCE))


def _objects(detections: pd.DataFrame) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """From a row for each object and class, a row an object with `p0`, `p1` and so on."""
    classes = tuple(sorted({TARGET, *detections["label"].unique()}))
    chances = detections["score"] / detections["objectness"]
    by_class = {f"p{n}": chances * (detections["label"] == name) for n, name in enumerate(classes)}
    rows = detections[[*FRAME, "track", *XYWH]].assign(score=detections["objectness"], **by_class)
    return rows.groupby([*FRAME, "track"], as_index=False).max(), classes
