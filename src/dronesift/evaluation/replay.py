"""The events that a scan would raise, from stored predictions."""

from itertools import pairwise

import numpy as np
import pandas as pd

from dronesift.boxes import XYWH
from dronesift.classes import ALARMS, TARGET
from dronesift.detections import Detections
from dronesift.events.builder import EventBuilder, faintest_score
from dronesift.events.event import Event
from dronesift.events.settings import EventSettings

FRAME = ["clip", "frame"]


class Replay:
    """Runs the event builder at any threshold, with no video and no model."""

    def __init__(
        self, detections: pd.DataFrame, frames: pd.DataFrame, settings: EventSettings
    ) -> None:
        """`detections` has a row for each object and class. Only `frames` are used."""
        self.settings = settings
        self.classes = tuple(sorted({TARGET, *detections["label"].unique()}))
        chances = detections["score"] / detections["objectness"]
        self._chances = [f"p{number}" for number in range(len(self.classes))]
        rows = detections[[*FRAME, "track", *XYWH]].assign(score=detections["objectness"])
        for column, name in zip(self._chances, self.classes, strict=True):
            rows[column] = chances * (detections["label"] == name)
        self.frames = with_steps(frames, settings)
        self._objects = rows.groupby([*FRAME, "track"], as_index=False).max().merge(self.frames)

    def boxes(self, threshold: float) -> pd.DataFrame:
        """Those of events. They gain their `event`, its `label`, and when it became an alarm."""
        objects = self._objects[self._objects["score"] >= faintest_score(threshold, self.settings)]
        boxes, scores, chances, tracks = (
            objects[name].to_numpy() for name in (XYWH, "score", self._chances, "track")
        )
        everything = Detections(self.classes, boxes, scores, chances, tracks, np.ones(len(objects)))
        clocks = objects[["time_s", "step_s"]].to_numpy().tolist()
        new_clip = ~objects.duplicated("clip").to_numpy()
        events: list[Event] = []
        numbers: dict[Event, int] = {}
        alarm_s: dict[Event, float] = {}
        for start, stop in pairwise([*np.flatnonzero(~objects.duplicated(FRAME)), len(objects)]):
            if new_clip[start]:
                builder = EventBuilder(threshold, settings=self.settings)
            time_s, step_s = clocks[start]
            for _, event in builder.update(time_s, step_s, found := everything[start:stop]):
                numbers.setdefault(event, len(numbers))
                if event.label in ALARMS:
                    alarm_s.setdefault(event, time_s)
            events += map(builder.event_of, found.tracks.tolist())
        objects = objects.drop(columns=self._chances).assign(
            event=np.array([numbers.get(event, -1) for event in events], int),
            label=np.array([event.label for event in events], str),
            alarm_s=np.array([alarm_s.get(event, np.nan) for event in events], float),
        )
        return objects[(objects["event"] >= 0) & (objects["score"] >= threshold)]


def with_steps(frames: pd.DataFrame, settings: EventSettings) -> pd.DataFrame:
    """Each frame stands for the time since the one before, unless a stretch is left out."""
    steps = frames.groupby("clip")["time_s"].diff()
    return frames[[*FRAME, "time_s"]].assign(step_s=steps.where(steps <= settings.max_gap_s, 0))
