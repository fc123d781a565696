"""A scan's events: those that last long enough, joined across the files of one camera."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from dronesift.archive.catalogue import Entry, Leg, packed
from dronesift.archive.origins import Origin
from dronesift.archive.outcome import Outcome
from dronesift.archive.recordings import Recording
from dronesift.archive.series import consecutive
from dronesift.events.event import Event
from dronesift.events.joining import continuations, joined
from dronesift.models.search import SearchSettings


class Part(NamedTuple):
    recording: Recording
    outcome: Outcome
    event: Event
    offset_s: float  # from the start of the flight's first file to the start of this one


class Flight(NamedTuple):
    whole: Event  # on the clock of its first file
    parts: list[Part]

    @property
    def best(self) -> Part:
        return max(self.parts, key=lambda part: part.event.seen_s)

    def entry(self, network: str, video: str) -> Entry:
        """`network` names the one that gave its features."""
        _, outcome, best, _ = self.best
        take = outcome.take_of(best)
        legs = [
            Leg(r.source, o.detections, event.track, event.start_s, event.end_s, offset_s)
            for r, o, event, offset_s in self.parts
        ]
        return Entry.of(self.whole, legs, take.name if take else "").model_copy(
            update={"impressions": packed(best.impressions), "network": network, "video": video}
        )


def find_flights(
    outcomes: Mapping[Recording, Outcome],
    origins: Mapping[Recording, Origin],
    search: SearchSettings,
    min_length_s: float,
    join: bool,
) -> list[Flight]:
    """In the order of the files, and then of time."""
    following: dict[Event, tuple[Recording, Event]] = {}
    for earlier, later in consecutive(outcomes, origins) if join else ():
        before, after = outcomes[earlier], outcomes[later]
        pairs = continuations(
            before.events, before.length_s, after.events, before.size, search.tracker
        )
        following |= {old: (later, new) for new, old in pairs.items()}

    def parts_from(place: tuple[Recording, Event] | None) -> Iterator[Part]:
        offset_s = 0.0
        while place:
            recording, event = place
            yield Part(recording, outcomes[recording], event, offset_s)
            place, offset_s = following.get(event), offset_s + outcomes[recording].length_s

    continued = {event for _, event in following.values()}
    flights = [
        Flight(joined([(part.event, part.offset_s) for part in parts], search.events), parts)
        for recording, outcome in outcomes.items()
        for event in outcome.events
        if event not in continued
        for parts in [list(parts_from((recording, event)))]
    ]
    return [flight for flight in flights if flight.whole.lasted(min_length_s)]
