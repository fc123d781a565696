"""Judge each frame's objects a little later, by their whole tracks."""

from collections import deque
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from dronesift.detections import Detections
from dronesift.tracking.track import Sighting, Track
from dronesift.video.window import Offset

OWN_WEIGHT = 0.3  # of a frame's own objectness, in a geometric mean with its track's


class _Pending(NamedTuple):
    time_s: float
    camera: Offset
    objects: dict[Track, tuple[float, float, float]]  # the centre in the scene, and objectness


class Smoother:
    """`add` each frame after the tracker has had it. `pop` gives the oldest frame's detections."""

    def __init__(self, classes: tuple[str, ...]) -> None:
        self.classes = classes
        self._pending: deque[_Pending] = deque()
        self._before: WeakKeyDictionary[Track, tuple[Sighting, int]] = WeakKeyDictionary()
        self._frames = 0

    def add(self, time_s: float, camera: Offset, tracks: Iterable[Track]) -> None:
        objects = {}
        for track in tracks:
            if (seen := track.last).time_s == time_s:
                objects[track] = seen.x, seen.y, seen.objectness
                before, frame = self._before.get(track, (seen, self._frames))
                self._fill(track, before, missed=self._frames - frame - 1)
                self._before[track] = seen, self._frames
        self._pending.append(_Pending(time_s, camera, objects))
        self._frames += 1

    def pop(self, step_s: float) -> tuple[Detections, list[Track]]:
        _, camera, objects = self._pending.popleft()
        if not objects:
            return Detections.empty(self.classes), []
        boxes, scores = [], []
        for track, (x, y, own) in objects.items():
            width, height = track.width, track.height
            boxes.append((x - camera[0] - width / 2, y - camera[1] - height / 2, width, height))
            scores.append(track.objectness(step_s) ** (1 - OWN_WEIGHT) * own**OWN_WEIGHT)
        found = Detections(
            self.classes,
            np.array(boxes),
            np.array(scores),
            np.array([track.probabilities for track in objects]),
            np.array([track.number for track in objects]),
            np.array([track.appearance.flying for track in objects]),
        )
        return found, list(objects)

    def _fill(self, track: Track, before: Sighting, missed: int) -> None:
        """A short gap gets a straight line, at half the objectness of its ends."""
        after = track.last
        gap_s = after.time_s - before.time_s
        if missed < 1 or gap_s * missed / (missed + 1) > track.settings.max_fill_s:
            return
        for frame in islice(reversed(self._pending), missed):
            share = (frame.time_s - before.time_s) / gap_s
            frame.objects[track] = (
                before.x + share * (after.x - before.x),
                before.y + share * (after.y - before.y),
                (before.objectness + share * (after.objectness - before.objectness)) / 2,
            )
