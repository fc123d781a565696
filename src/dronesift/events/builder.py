"""The one event builder: tracked detections in, news of flights out."""

import math
from collections.abc import Mapping
from itertools import count
from types import MappingProxyType
from typing import Literal, NamedTuple

import numpy as np

from dronesift.boxes import Array
from dronesift.classes import TARGET, UNKNOWN
from dronesift.common.files import digest
from dronesift.detections import Detections, against_its_rival
from dronesift.events.event import Event, Point
from dronesift.events.settings import MIN_LENGTH_S, EventSettings

LOST_S = 0.25


class News(NamedTuple):
    state: Literal["start", "change", "end"]  # a change is one of label
    event: Event


class EventBuilder:
    """An event is a track that was at `min_score` or over for `min_length_s`.

    Sightings at half that score that follow on are part of its path. Others, down to
    `settings.keep_score`, only hold it together.
    """

    def __init__(
        self,
        min_score: float,
        min_length_s: float = MIN_LENGTH_S,
        settings: EventSettings | None = None,
        source: str = "",
    ) -> None:
        """`source` tells this video's events from another's."""
        self.min_score, self.min_length_s, self.source = min_score, min_length_s, source
        self.settings = settings or EventSettings()
        self._floor = faintest_score(min_score, self.settings)
        self._open: dict[int, tuple[Event, float]] = {}  # by track, with its latest sighting's time
        self._numbers = count()

    def update(
        self,
        time_s: float,
        step_s: float,
        found: Detections,
        impressions: Mapping[int, Array] = MappingProxyType({}),
    ) -> list[News]:
        """Take the next frame, which stands for `step_s`. An empty one may be left out."""
        news = self._end(before_s=time_s - self.settings.max_gap_s)
        columns = found.tracks, found.scores, found.boxes, found.probabilities
        for track, score, (x, y, w, h), chances in zip(*(c.tolist() for c in columns), strict=True):
            if score < self._floor:
                continue
            point = time_s, x + w / 2, y + h / 2
            event = self._open[track][0] if track in self._open else self._begin(track, point)
            self._open[track] = event, time_s
            if track in impressions:
                event.add_impression(impressions[track].astype(float).round(3).tolist())
            # A lost track may catch at a cloud, and lend it some of its score.
            was_lost = bool(event.path) and time_s - event.end_s > step_s + LOST_S
            if score >= (self.min_score if was_lost else self.min_score / 2):
                event.add_point(point)
                event.size = w, h
            if score < self.min_score:
                continue
            had_started, label = event.lasted(self.min_length_s), event.label
            event.add_class(self._label(found.classes, chances), step_s, self.settings)
            event.weighed_s += step_s * score * _target_chance(found.classes, chances)
            event.score = max(event.score, score)
            if event.lasted(self.min_length_s) and not had_started:
                news.append(News("start", event))
            elif had_started and event.label != label:
                news.append(News("change", event))
        return news

    def finish(self) -> list[News]:
        return self._end(before_s=math.inf)

    def is_open(self, track: int) -> bool:
        return track in self._open

    def event_of(self, track: int) -> Event:
        """Of a track that was in the latest frame. It may not have started yet."""
        return self._open[track][0]

    def _begin(self, track: int, point: Point) -> Event:
        time_s, x, y = point
        # The prefix keeps it text in a spreadsheet.
        name = digest(self.source, round(time_s, 3), round(x), round(y))[:12]
        return Event(f"ev-{name}", next(self._numbers), track)

    def _label(self, classes: tuple[str, ...], chances: list[float]) -> str:
        target, settings = _target_chance(classes, chances), self.settings
        if target >= settings.target_chance:
            return TARGET
        # A speck that may be anything may be a drone.
        doubt = target and against_its_rival(np.array([chances]), classes.index(TARGET))[0]
        return UNKNOWN if doubt >= settings.unknown_chance else classes[np.argmax(chances)]

    def _end(self, before_s: float) -> list[News]:
        over = [track for track, (_, seen_s) in self._open.items() if seen_s < before_s]
        events = [self._open.pop(track)[0] for track in over]
        return [News("end", event) for event in events if event.lasted(self.min_length_s)]


def _target_chance(classes: tuple[str, ...], chances: list[float]) -> float:
    return chances[classes.index(TARGET)] if TARGET in classes else 0


def faintest_score(min_score: float, settings: EventSettings) -> float:
    """Below this, a detection has no part in any event."""
    return min(min_score, settings.keep_score)
