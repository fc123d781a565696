"""One flight across two consecutive videos of a camera."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dronesift.boxes import Size
from dronesift.events.event import Event, Point
from dronesift.events.settings import EventSettings
from dronesift.tracking.association import associate
from dronesift.tracking.settings import TrackerSettings
from dronesift.tracking.track import Sighting, Track

MAX_JOIN_S = 0.75  # out of sight on either side of a cut
TAIL_POINTS = 3  # of a path, which say where it was heading


def continuations(
    before: Sequence[Event],
    cut_s: float,
    after: Sequence[Event],
    picture: Size,
    settings: TrackerSettings,
) -> dict[Event, Event]:
    """Each of `after` that goes on from one of `before`, whose video ends at `cut_s`."""
    # A neighbouring name is weaker proof of one video than a next frame is.
    settings = settings.model_copy(update={"min_likelihood": 1.0})
    leaving = [event for event in before if cut_s - event.end_s <= MAX_JOIN_S]
    arriving = [event for event in after if event.start_s <= MAX_JOIN_S]
    tracks = []
    for event in leaving:
        first, *rest = (_sighting(event, point, 0) for point in event.path[-TAIL_POINTS:])
        tracks.append(track := Track(event.track, first, picture, settings))
        for sighting in rest:
            track.extend(sighting)
    pairs = associate(tracks, [_sighting(e, e.path[0], cut_s) for e in arriving], picture)
    return {arriving[new]: leaving[old] for new, old in pairs.items()}


def joined(legs: Sequence[tuple[Event, float]], settings: EventSettings) -> Event:
    """Each leg comes with the time at which its video starts, on the first one's clock."""
    whole = replace(legs[0][0], class_s={}, path=[], score=max(leg.score for leg, _ in legs))
    whole.weighed_s = sum(leg.weighed_s for leg, _ in legs)
    for leg, offset_s in legs:
        for time_s, x, y in leg.path:
            whole.add_point((time_s + offset_s, x, y))
        for label, seconds in leg.class_s.items():
            whole.add_class(label, seconds, settings)
    return whole


def _sighting(event: Event, point: Point, offset_s: float) -> Sighting:
    """Of no class in particular: either leg may be too short to name."""
    time_s, x, y = point
    return Sighting(time_s + offset_s, x, y, *event.size, 1.0, np.ones(1))
