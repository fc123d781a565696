"""A scan's events: those that last long enough, joined across the files of one camera."""

import json
from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from dronesift.archive.outcome import Outcome
from dronesift.archive.recordings import Recording
from dronesift.archive.series import consecutive
from dronesift.events.event import Event
from dronesift.events.joining import continuations, joined
from dronesift.models.search import SearchSettings

COLUMNS = [
    "event", "file", "start_s", "end_s", "label", "score", "duration_s", "end_file", "clip", "path",
    "id", "stream",
]  # fmt: skip


class Leg(NamedTuple):
    recording: Recording
    event: Event
    offset_s: float  # from the start of the flight's first file to the start of this one


class ArchiveEvent(NamedTuple):
    whole: Event  # on the clock of its first file
    legs: list[Leg]

    @property
    def best(self) -> Leg:
        return max(self.legs, key=lambda leg: leg.event.seen_s)

    def row(self) -> dict[str, object]:
        whole, first, last = self.whole, self.legs[0], self.legs[-1]
        path = [(round(time_s, 3), round(x, 1), round(y, 1)) for time_s, x, y in whole.path]
        return {
            "file": first.recording.file,
            "start_s": round(whole.start_s, 3),
            "end_s": round(last.event.end_s, 3),
            "label": whole.label,
            "score": round(whole.score, 3),
            "duration_s": round(whole.end_s - whole.start_s, 3),
            "end_file": last.recording.file,
            "clip": first.recording.clip,
            "path": json.dumps(path, separators=(",", ":")),
            "id": whole.id,
            "stream": first.recording.stream,
        }


def find_events(
    outcomes: Mapping[Recording, Outcome], search: SearchSettings, min_length_s: float, join: bool
) -> list[ArchiveEvent]:
    """In the order of the files, and then of time."""
    earlier: dict[Event, Event] = {}
    for before, after in consecutive(outcomes) if join else ():
        earlier |= continuations(
            before.events, before.length_s, after.events, before.size, search.tracker
        )
    flights: list[list[Leg]] = []
    legs_of: dict[Event, list[Leg]] = {}
    for recording, outcome in outcomes.items():
        for event in outcome.events:
            if event in earlier:
                legs = legs_of[earlier[event]]
                offset_s = legs[-1].offset_s + outcomes[legs[-1].recording].length_s
            else:
                flights.append(legs := [])
                offset_s = 0
            legs.append(Leg(recording, event, offset_s))
            legs_of[event] = legs
    events = [
        ArchiveEvent(joined([leg[1:] for leg in legs], search.events), legs) for legs in flights
    ]
    return [event for event in events if event.whole.lasted(min_length_s)]


def event_table(events: list[ArchiveEvent]) -> pd.DataFrame:
    rows = [{"event": number} | event.row() for number, event in enumerate(events, 1)]
    return pd.DataFrame(rows, columns=COLUMNS)
