"""One object so far."""

import math
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from dronesift.boxes import Array, Size
from dronesift.tracking.crops import BURST, Crop
from dronesift.tracking.kalman import KalmanFilter
from dronesift.tracking.settings import TrackerSettings
from dronesift.video.window import STILL_CAMERA, Offset

STRENGTH_SIGHTINGS = 8  # that `strength` is a mean of
TRAIL = 90  # crops, which span about 15 s
UNMOVED = 1.5  # times the position noise
STILL = 0.3  # object sizes a second


Visits = list[tuple[float, Offset]]


class Sighting(NamedTuple):
    """An object in one frame. Its centre is in the scene: the camera's motion is taken out."""

    time_s: float
    x: float
    y: float
    width: float
    height: float
    objectness: float
    probabilities: Array


@dataclass
class Appearance:
    """What the track classifier has made of an object."""

    crops: deque[Crop] = field(default_factory=lambda: deque(maxlen=BURST))
    # When and where it has lately been, each place apart: in the picture, and in the scene.
    places: tuple[Visits, Visits] = field(default_factory=lambda: ([], []))
    camera: Offset = STILL_CAMERA  # at its latest place
    trail: deque[Offset] = field(default_factory=lambda: deque(maxlen=TRAIL))  # since that moved
    fixedness: float = 1  # 1 for a mark in the scene or on the lens, and 0 once it has moved
    stirs: bool = True  # whether its latest crop differs from what is there before and after
    neighbours: int = 0  # fixed marks near it
    promise: float = 1  # what `flying` would be if it moved
    like_target: bool = False  # whether it would then be taken for the target
    cut: int = 0  # crops, in all
    due_s: float = -math.inf  # for the next
    named_s: float = -math.inf
    features: Array = field(default_factory=lambda: np.zeros(1, np.float32))  # a fading mean
    weight: float = 0  # of that mean
    impression: Array | None = None  # until the stream has handed it on
    flying: float = 1  # the chance that it is not clutter
    probabilities: Array | None = None


class Track:
    def __init__(
        self, number: int, first: Sighting, picture: Size, settings: TrackerSettings
    ) -> None:
        self.number, self.settings = number, settings
        self.start_s, self.last = first.time_s, first
        self.looked_s = first.time_s  # when a detector last saw it; `last` may be an assumption
        self.found_s = first.time_s  # at first, or again after it was lost
        self.misses = 0  # frames since `last`
        self.strength = first.objectness  # its objectness when it is seen, lately
        self.sightings = self.looks = 1
        self.repeating = False  # whether `last` is where it already was
        self._moved_to = first
        # Sums that fade with time. Size and class are weighted by objectness.
        self._seen, self._looks = first.objectness, 1.0
        self._size_weight, self.width, self.height = first.objectness, first.width, first.height
        self._measure()
        self.was_sure = False  # at any time
        self.evidence = first.objectness * first.probabilities
        self.appearance = Appearance()
        first_speed = settings.first_speed * math.hypot(*picture)
        self.motion = KalmanFilter(first.time_s, first.x, first.y, self.noise, first_speed)

    def _measure(self) -> None:
        self.size = max(self.width, self.height)
        # Of a measured position, in pixels. It is never under one.
        self.noise = math.hypot(self.settings.position_noise * self.size, 1)

    @property
    def looks_fixed(self) -> bool:
        seen = self.appearance
        return seen.fixedness == 1 and not (seen.stirs or seen.like_target)

    @property
    def detected_as(self) -> Array:
        return self.evidence / self.evidence.sum()

    @property
    def probabilities(self) -> Array:
        named = self.appearance.probabilities
        return self.detected_as if named is None else named

    @property
    def is_still(self) -> bool:
        old_enough = self.last.time_s - self.start_s >= self.settings.confirm_s
        return old_enough and self.motion.speed < STILL * self.size

    def objectness(self, step_s: float) -> float:
        """Its mean over recent frames. A young track counts as missed in the frames that it lacks:
        clutter flickers, and aircraft do not."""
        needed = max(self.settings.confirm_s / step_s, self.settings.confirm_looks)
        return self._seen / self._looks * min(self.looks / needed, 1)

    def expected(self, time_s: float) -> tuple[float, float, float]:
        """Where it will be measured, and the variance of that."""
        x, y, variance = self.motion.predict(time_s, self._wander)
        return x, y, variance + self.noise**2

    def missed_s(self, time_s: float) -> float:
        """For how long it has been missed, before the frame at `time_s`."""
        return (time_s - self.last.time_s) * self.misses / (self.misses + 1)

    def may_repeat(self, time_s: float) -> bool:
        """Whether this frame may be the picture that it last moved in, once more."""
        return time_s - self.motion.time_s < self.settings.max_repeat_s

    def extend(self, sighting: Sighting) -> None:
        self._move(sighting)
        self._weigh(sighting)

    def coast(self, time_s: float) -> None:
        """Take it to have gone on as it was, in a frame that is not searched."""
        last, step_s = self.last, (time_s - self.last.time_s) * (not self.repeating)
        x, y = last.x + self.motion.vx * step_s, last.y + self.motion.vy * step_s
        self._weigh(last._replace(time_s=time_s, x=x, y=y))

    def _weigh(self, sighting: Sighting) -> None:
        settings, objectness = self.settings, sighting.objectness
        gap_s = sighting.time_s - self.last.time_s
        if self.misses and gap_s > settings.max_fill_s:
            self.found_s = sighting.time_s
        # A long gap means that it was hidden, not that it is doubtful.
        looks = 1 + self.misses * min(settings.max_fill_s / max(gap_s, 1e-9), 1)
        kept = math.exp(-gap_s / settings.memory_s)
        self._seen, self._looks = kept * self._seen + objectness, kept * self._looks + looks
        self._size_weight = (
            math.exp(-gap_s / settings.size_memory_s) * self._size_weight + objectness
        )
        self.width += (sighting.width - self.width) * objectness / self._size_weight
        self.height += (sighting.height - self.height) * objectness / self._size_weight
        self._measure()
        kept = math.exp(-gap_s / settings.class_memory_s)
        self.evidence = kept * self.evidence + objectness * sighting.probabilities
        self.sightings += 1
        self.looks += 1 + self.misses
        self.strength += (objectness - self.strength) / min(self.sightings, STRENGTH_SIGHTINGS)
        self.last, self.misses = sighting, 0

    def miss(self) -> None:
        last = self.last
        if self.motion.time_s < last.time_s:  # it did stay there: a repeated picture would show it
            self.motion.update(last.time_s, last.x, last.y, self.noise, self._wander)
        self.misses += 1

    def _move(self, to: Sighting) -> None:
        """A repeated picture says nothing of speed, so neither does a short time in one place."""
        moved = math.hypot(to.x - self._moved_to.x, to.y - self._moved_to.y)
        self.repeating = moved < UNMOVED * self.noise
        if not (self.repeating and self.may_repeat(to.time_s)):
            self.motion.update(to.time_s, to.x, to.y, self.noise, self._wander)
            self._moved_to = to

    @property
    def _wander(self) -> float:
        settings = self.settings
        return (settings.agility * self.size) ** 2 + (settings.turning * self.motion.speed) ** 2
