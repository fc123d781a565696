"""Follow objects from frame to frame, and judge each by its whole track."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from dronesift.boxes import Array

MIN_REACH_PX = 20  # how far from where it was expected an object may turn up; or its own size
MAX_MISSES = 15  # frames in a row
# A track this sure has the network look where it is heading. Any lower, and dust on the lens and
# far masts are watched for ever. What may be the target is given the benefit of the doubt.
FOLLOW_PRESENCE, FOLLOW_TARGET_SCORE = 0.4, 0.15
MISS_DECAY = 0.85  # of that sureness, a missed frame
MEMORY = 60  # past frames that size and presence are averaged over
MIN_SPAN = 12  # a shorter track counts as missed in the rest: clutter flickers, and aircraft do not
CLASS_DECAY = 0.998  # a frame


class Spot(NamedTuple):
    """An object in one frame."""

    centre: Array
    size: Array
    presence: float  # 0..1: that anything is there
    classes: Array  # the chance of each class, if so


def greedy_pairs(costs: Array, limit: float) -> Iterator[tuple[int, int]]:
    """Rows with columns, cheapest first, each once."""
    costs = costs.copy()
    while costs.size and costs.min() <= limit:
        row, column = np.unravel_index(costs.argmin(), costs.shape)
        yield int(row), int(column)
        costs[row], costs[:, column] = np.inf, np.inf


@dataclass
class Track:
    number: int
    spots: dict[int, Spot]  # by frame, in order; the recent ones only
    evidence: Array  # for each class
    strength: float
    velocity: Array = field(default_factory=lambda: np.zeros(2))

    @property
    def last(self) -> tuple[int, Spot]:
        return next(reversed(self.spots.items()))

    def worth_following(self, frame: int, target: int) -> bool:
        sure = self.strength * MISS_DECAY ** (frame - self.last[0] - 1)
        as_target = sure * self.evidence[target] / self.evidence.sum()
        return sure >= FOLLOW_PRESENCE or as_target >= FOLLOW_TARGET_SCORE

    def expected(self, frame: int) -> Array:
        then, spot = self.last
        return spot.centre + self.velocity * (frame - then)

    def add(self, frame: int, spot: Spot) -> None:
        then, before = self.last
        self.velocity += ((spot.centre - before.centre) / (frame - then) - self.velocity) / min(
            len(self.spots), 5
        )
        self.evidence = CLASS_DECAY * self.evidence + spot.presence * spot.classes
        self.strength += (spot.presence - self.strength) / min(len(self.spots) + 1, 8)
        self.spots[frame] = spot

    def verdict(self, frame: int) -> Spot | None:
        """The object at `frame`, in the light of all that is known by now. Gaps are filled."""
        frames = np.array(list(self.spots))
        if not frames[0] <= frame <= frames[-1]:
            return None
        centres, sizes, presence, _ = map(np.array, zip(*self.spots.values(), strict=True))
        centre = np.array([np.interp(frame, frames, axis) for axis in centres.T])
        weights = presence * np.exp(-abs(frames - frame) / (MEMORY / 3))
        overall = presence.sum() / max(frames[-1] - frames[0] + 1, MIN_SPAN)
        here = np.interp(frame, frames, presence) * (1 if frame in self.spots else 0.5)
        size = weights @ sizes / weights.sum()
        return Spot(
            centre, size, float(overall**0.7 * here**0.3), self.evidence / self.evidence.sum()
        )


class Tracker:
    def __init__(self, target: int) -> None:
        self.target = target  # its class number
        self._tracks: list[Track] = []
        self._started = 0

    def followed(self, frame: int) -> list[tuple[Array, Array]]:
        """The centre and size of each object that is worth looking for, whether or not it moves."""
        return [
            (t.expected(frame), t.last[1].size)
            for t in self._live(frame)
            if t.worth_following(frame, self.target)
        ]

    def update(self, frame: int, spots: list[Spot]) -> None:
        live = self._live(frame)
        costs = np.zeros((len(live), len(spots)))
        if costs.size:
            expected = np.array([track.expected(frame) for track in live])
            reach = np.array([max(track.last[1].size.max(), MIN_REACH_PX) for track in live])
            centres, _, presence, _ = map(np.array, zip(*spots, strict=True))
            distance = np.linalg.norm(expected[:, None] - centres, axis=-1) / reach[:, None]
            # Sure tracks and sure spots pair first, so that a faint echo cannot take over a flight.
            doubt = 2 - np.array([track.strength for track in live])[:, None] - presence
            costs = np.where(distance <= 1, distance + doubt, np.inf)
        unclaimed = dict(enumerate(spots))
        for row, column in greedy_pairs(costs, 3):
            live[row].add(frame, unclaimed.pop(column))
        for spot in unclaimed.values():
            evidence = spot.presence * spot.classes
            self._tracks.append(Track(self._started, {frame: spot}, evidence, spot.presence))
            self._started += 1

    def settle(self, frame: int) -> dict[int, Spot]:
        """The objects at `frame`, by track number. Call in order: the distant past is let go."""
        for track in self._tracks:
            while len(track.spots) > 1 and (oldest := next(iter(track.spots))) < frame - MEMORY:
                del track.spots[oldest]
        self._tracks = [track for track in self._tracks if frame - track.last[0] <= MAX_MISSES]
        return {track.number: spot for track in self._tracks if (spot := track.verdict(frame))}

    def _live(self, frame: int) -> list[Track]:
        return [track for track in self._tracks if frame - track.last[0] <= MAX_MISSES]
