"""Follow objects from frame to frame, and judge each by its whole track.

A spot is an object in one frame, as a row: its centre, its size, the chance that anything is there,
and the chance of each class if so. Tracks are rows too, so that fifty cost little more than one.
"""

from collections.abc import Iterator

import numpy as np

from dronesift.boxes import Array

CENTRE, SIZE, PLACE, PRESENCE, CLASSES = slice(0, 2), slice(2, 4), slice(0, 4), 4, slice(5, None)

MIN_REACH_PX = 20  # how far from where it was expected an object may turn up; or its own size
MAX_MISSES = 15  # frames in a row
# A track this sure has the network look where it is heading. Any lower, and dust on the lens and
# far masts are watched for ever. What may be the target is given the benefit of the doubt.
FOLLOW_PRESENCE, FOLLOW_TARGET_SCORE = 0.4, 0.15
MISS_DECAY = 0.85  # of that sureness, a missed frame
STILL_PX = 0.3  # a frame
REST_FRAMES = 12  # between looks at what is still, and is not the target
MEMORY = 60  # past frames that size and presence are averaged over
MIN_SPAN = 12  # a shorter track counts as missed in the rest: clutter flickers, and aircraft do not
CLASS_DECAY = 0.998  # a frame


def greedy_pairs(costs: Array, limit: float) -> list[tuple[int, int]]:
    """Rows with columns, cheapest first, each once."""
    rows, columns = np.nonzero(costs <= limit)
    order = np.argsort(costs[rows, columns], kind="stable")
    pairs: dict[int, int] = {}
    taken = set()
    for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        if row not in pairs and column not in taken:
            pairs[row] = column
            taken.add(column)
    return list(pairs.items())


class Tracker:
    """For each frame in turn, call `plan` and `update`. Up to `delay` frames later, `settle`."""

    def __init__(self, classes: int, target: int, delay: int, numbers: Iterator[int]) -> None:
        self._target, self._numbers = target, numbers
        self._kept = MEMORY + delay + 1  # frame f is in slot f % kept
        self._now = 0
        self._tracks = np.zeros(
            0,
            [
                ("number", int),
                ("first", int),
                ("last", int),  # the frame of `spot`
                ("sightings", int),
                ("strength", float),
                ("spot", float, 5 + classes),
                ("velocity", float, 2),
                ("evidence", float, classes),
                ("seen", float, self._kept),  # presence by slot; 0 where it was missed
                ("past", float, (self._kept, 5)),  # place and presence by slot, with gaps filled
            ],
        )

    def plan(self, frame: int) -> tuple[Array, Array]:
        """The spots to look for, where they are expected; and those to take as still there."""
        tracks = self._tracks
        missed = frame - tracks["last"] - 1
        sure = tracks["strength"] * MISS_DECAY**missed * (missed < MAX_MISSES)
        share = tracks["evidence"][:, self._target] / tracks["evidence"].sum(1)
        suspect = sure * share >= FOLLOW_TARGET_SCORE
        followed = suspect | (sure >= FOLLOW_PRESENCE)
        still = (np.hypot(*tracks["velocity"].T) < STILL_PX) & (tracks["sightings"] >= MIN_SPAN)
        resting = followed & still & ~suspect & (missed == 0) & (frame % REST_FRAMES > 0)
        return self._expected(frame)[followed & ~resting], tracks["spot"][resting]

    def update(self, frame: int, spots: Array) -> None:
        self._now = frame
        self._tracks["seen"][:, frame % self._kept] = 0
        if not len(spots):
            return
        costs = self._costs(frame, spots)
        rows, columns = np.array(greedy_pairs(costs, 3), int).reshape(-1, 2).T
        # Two that cross look like one that stands still, so each keeps the speed that it had.
        rivals = np.isfinite(costs[self._tracks["strength"] >= FOLLOW_PRESENCE]).sum(0)
        self._extend(rows, frame, spots[columns], steer=rivals[columns] < 2)
        if len(columns) < len(spots):
            self._start(frame, np.delete(spots, columns, 0))

    def settle(self, frame: int) -> tuple[Array, Array]:
        """The track numbers and spots of `frame`, in the light of all that is known by now."""
        over = (self._tracks["last"] < frame) & (self._now - self._tracks["last"] > MAX_MISSES)
        if over.any():
            self._tracks = self._tracks[~over]
        tracks, slot = self._tracks, frame % self._kept
        rows = np.flatnonzero((tracks["first"] <= frame) & (frame <= tracks["last"]))
        seen, past, evidence = (tracks[name][rows] for name in ("seen", "past", "evidence"))
        frames = self._now - (self._now - np.arange(self._kept)) % self._kept
        weights = seen * np.exp(-abs(frames - frame) / (MEMORY / 3))
        size = (weights[:, None] @ past[..., SIZE])[:, 0] / weights.sum(1, keepdims=True)
        span = tracks["last"][rows] - np.maximum(tracks["first"][rows], frames.min()) + 1
        overall = seen.sum(1) / np.maximum(span, MIN_SPAN)
        presence = overall**0.7 * past[:, slot, PRESENCE] ** 0.3
        classes = evidence / evidence.sum(1, keepdims=True)
        return tracks["number"][rows], np.column_stack(
            [past[:, slot, CENTRE], size, presence, classes]
        )

    def _expected(self, frame: int) -> Array:
        spots = self._tracks["spot"].copy()
        spots[:, CENTRE] += self._tracks["velocity"] * (frame - self._tracks["last"])[:, None]
        return spots

    def _costs(self, frame: int, spots: Array) -> Array:
        expected = self._expected(frame)
        reach = np.maximum(expected[:, SIZE].max(1), MIN_REACH_PX)[:, None]
        distance = np.hypot(expected[:, :1] - spots[:, 0], expected[:, 1:2] - spots[:, 1]) / reach
        alive = (frame - self._tracks["last"] <= MAX_MISSES)[:, None]
        # Sure tracks and sure spots pair first, so that a faint echo cannot take over a flight.
        doubt = 2 - self._tracks["strength"][:, None] - spots[:, PRESENCE]
        return np.where(alive & (distance <= 1), distance + doubt, np.inf)

    def _extend(self, rows: Array, frame: int, spots: Array, steer: Array) -> None:
        tracks = self._tracks
        before, steps, count = (tracks[name][rows] for name in ("spot", "last", "sightings"))
        steps = frame - steps
        for n in np.flatnonzero(steps > 1):
            filled = np.linspace(before[n, :5], spots[n, :5], steps[n], endpoint=False)[1:]
            filled[:, PRESENCE] /= 2
            tracks["past"][rows[n], np.arange(frame - len(filled), frame) % self._kept] = filled
        velocity, strength = tracks["velocity"][rows], tracks["strength"][rows]
        moved = (spots[:, CENTRE] - before[:, CENTRE]) / steps[:, None]
        tracks["velocity"][rows] += (moved - velocity) * (steer / np.minimum(count, 5))[:, None]
        tracks["strength"][rows] += (spots[:, PRESENCE] - strength) / np.minimum(count + 1, 8)
        self._record(rows, frame, spots)

    def _start(self, frame: int, spots: Array) -> None:
        new = np.zeros(len(spots), self._tracks.dtype)
        new["number"] = [next(self._numbers) for _ in spots]
        new["first"], new["strength"] = frame, spots[:, PRESENCE]
        self._tracks = np.concatenate([self._tracks, new])
        self._record(np.arange(-len(new), 0), frame, spots)

    def _record(self, rows: Array, frame: int, spots: Array) -> None:
        tracks, slot, presence = self._tracks, frame % self._kept, spots[:, PRESENCE]
        tracks["last"][rows], tracks["spot"][rows] = frame, spots
        tracks["seen"][rows, slot], tracks["past"][rows, slot] = presence, spots[:, :5]
        tracks["sightings"][rows] += 1
        earlier = CLASS_DECAY * tracks["evidence"][rows]
        tracks["evidence"][rows] = earlier + presence[:, None] * spots[:, CLASSES]
