"""Events: flights that last long enough, joined across the consecutive files of one camera."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from dronesift.archive.recordings import Outcome, Recording
from dronesift.motion.flights import Flight
from dronesift.motion.tracker import greedy_pairs

MAX_JOIN_S = 0.75  # out of sight on either side of a cut
MAX_VIEW_CHANGE = 3  # grey levels on average, from one file's last picture to the next one's first
MAX_CAMERAS = 64  # whose files take turns in one folder
NUMBER = re.compile(r"((?:camera|cam|channel|ch)[ _-]?\d+)|\d+", re.IGNORECASE)
COLUMNS = [
    "event", "file", "start_s", "end_s", "label", "score", "duration_s", "end_file", "clip", "path"
]  # fmt: skip


class Leg(NamedTuple):
    recording: Recording
    flight: Flight
    offset_s: float  # from the start of the event's first file to the start of this one


@dataclass
class Event:
    legs: list[Leg]

    @property
    def best(self) -> Leg:
        return max(self.legs, key=lambda leg: leg.flight.seen_s)

    def row(self) -> dict[str, object]:
        first, last = self.legs[0], self.legs[-1]
        whole = Flight(
            0, first.flight.label
        )  # thins the path, so that it fits a spreadsheet's cell
        for leg in self.legs:
            for time_s, x, y in leg.flight.path:
                whole.add((round(time_s + leg.offset_s, 3), round(x, 1), round(y, 1)))
        return {
            "file": first.recording.file,
            "start_s": round(first.flight.start_s, 3),
            "end_s": round(last.flight.end_s, 3),
            "label": first.flight.label,
            "score": round(max(leg.flight.score for leg in self.legs), 3),
            "duration_s": round(whole.end_s - whole.start_s, 3),
            "end_file": last.recording.file,
            "clip": first.recording.clip,
            "path": json.dumps(whole.path, separators=(",", ":")),
        }


def find_events(
    outcomes: Mapping[Recording, Outcome], min_length_s: float, join: bool
) -> list[Event]:
    """In the order of the files, and then of time."""
    earlier = dict(_continuations(outcomes)) if join else {}
    events: list[Event] = []
    event_of: dict[Flight, Event] = {}
    for recording, outcome in outcomes.items():
        for flight in sorted(outcome.flights, key=lambda flight: flight.number):
            if flight in earlier:
                event = event_of[earlier[flight]]
                offset_s = event.legs[-1].offset_s + outcomes[event.legs[-1].recording].length_s
            else:
                events.append(event := Event([]))
                offset_s = 0
            event.legs.append(Leg(recording, flight, offset_s))
            event_of[flight] = event
    return [e for e in events if sum(leg.flight.seen_s for leg in e.legs) >= min_length_s]


def event_table(events: list[Event]) -> pd.DataFrame:
    rows = [{"event": number} | event.row() for number, event in enumerate(events, 1)]
    return pd.DataFrame(rows, columns=COLUMNS)


def _continuations(outcomes: Mapping[Recording, Outcome]) -> Iterator[tuple[Flight, Flight]]:
    """Each flight that goes on from one in the file before, with that one."""
    for before, after in _consecutive(outcomes):
        leaving = [f for f in before.flights if before.length_s - f.end_s <= MAX_JOIN_S]
        arriving = [f for f in after.flights if f.start_s <= MAX_JOIN_S]
        costs = np.full((len(arriving), len(leaving)), np.inf)
        for row, column in np.ndindex(costs.shape):
            if arriving[row].label == leaving[column].label:
                time_s, x, y = arriving[row].path[0]
                costs[row, column] = leaving[column].strain((before.length_s + time_s, x, y))
        yield from ((arriving[row], leaving[column]) for row, column in greedy_pairs(costs, 1))


def _consecutive(outcomes: Mapping[Recording, Outcome]) -> Iterator[tuple[Outcome, Outcome]]:
    """A file follows another in its folder whose name differs only in numbers, and whose last
    picture is its first. Names alone would not do: a number may be a time or a camera."""
    series = defaultdict(list)
    for recording, outcome in outcomes.items():
        pattern = NUMBER.sub(lambda found: found[1] or "#", recording.path.name)
        series[recording.path.parent, pattern].append(outcome)
    for files in series.values():
        unfollowed: list[Outcome] = []
        for outcome in files:
            if outcome.status != "ok":  # part of it is missing, and it may be any camera's
                unfollowed.clear()
                continue
            for position in reversed(range(len(unfollowed))):
                if _same_view(unfollowed[position], outcome):
                    yield unfollowed.pop(position), outcome
                    break
            unfollowed = [*unfollowed[-MAX_CAMERAS:], outcome]


def _same_view(before: Outcome, after: Outcome) -> bool:
    change = np.abs(np.subtract(before.views[-1], after.views[0])).mean()
    return before.size == after.size and bool(change <= MAX_VIEW_CHANGE)
