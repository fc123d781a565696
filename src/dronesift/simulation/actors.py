"""A body on a path, lit by day, by its own heat or by its lamps."""

import math
from collections.abc import Sequence
from typing import Literal

import cv2
import numpy as np

from dronesift.boxes import Array
from dronesift.classes import CLUTTER
from dronesift.simulation.bodies import HEAT, LIGHT, SHADE, extent, paint, view
from dronesift.simulation.flyers import Kind, Rng

Band = Literal["visible", "thermal", "night"]
LAMP_COLOURS = np.array([[0, 0, 0], [255, 70, 60], [80, 255, 120], [255, 250, 235]], np.float32)
MIN_CONTRAST = 32  # grey levels, between a body and what is behind it


def log_uniform(rng: Rng, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def any_of(kinds: Sequence[Kind], rng: Rng) -> Kind:
    shares = np.cumsum([kind.share for kind in kinds])
    return kinds[int(np.searchsorted(shares, rng.random() * shares[-1]))]


class Actor:
    """At time 0 it is `span` pixels across, with its middle at `place`."""

    def __init__(self, kind: Kind, place: Array, span: float, rng: Rng) -> None:
        self.label, self.body, self.place, self.span = kind.label, kind.build(rng), place, span
        heading, speed = rng.uniform(0, 2 * math.pi), log_uniform(rng, *kind.speed)
        if kind.label == CLUTTER:
            elevation = -(rng.uniform(0, 1.2) ** 2)
        else:  # mostly from a little below, and sometimes from a mast
            elevation = rng.uniform(-0.25, 0.45) if rng.random() < 0.7 else rng.uniform(0.3, 1.4)
        self._pose = np.array([heading, *rng.normal(0, (0.5 * kind.bank, kind.bank)), elevation])
        self._turning = rng.normal(0, kind.bank, 4) * (1.5, 0.5, 1, 0)  # radians a second
        edges = extent(self.body(0), facing := view(*self._pose))
        self._scale = span / (edges[2:] - edges[:2]).max()
        self._middle = self._scale * (edges[:2] + edges[2:]) / 2
        # A multicopter may fly in any direction. The rest go where they point.
        direction = rng.normal(0, 0.7, 2) if kind.hovers > 0.25 else facing[:2, 0]
        moves = rng.random() >= kind.hovers
        self.velocity = direction * speed * span * (1 if moves else 0.02)
        self._acceleration = rng.normal(0, 0.2, 2) * np.hypot(*self.velocity)
        self._sun, self._blink = rng.uniform(0, 0.6), rng.uniform((0, 0.7, 0.3), (1, 4, 1.3))
        self.roam = math.inf
        self._band: Band = "visible"
        self.colour, self._cold = np.zeros(3), 0.0

    def light(self, band: Band, behind: float, rng: Rng) -> None:
        """`behind` is the grey level that it will be seen against."""
        self._band = band
        least = MIN_CONTRAST * max(10 / self.span, 1)  # a small thing fills no pixel
        if band == "thermal":
            step = log_uniform(rng, 1.4 * least, 280)
            self._cold = behind + step * rng.uniform(-0.1, 0.45)
            self.colour, self._sun = np.full(3, behind + step), 0
            return
        level = rng.uniform(10, 0.7 * behind + 10) if rng.random() < 0.6 else rng.uniform(30, 255)
        if band == "night":
            level = behind * rng.uniform(0.3, 2)
        elif abs(level - behind) < least:
            level = behind + math.copysign(rng.uniform(1, 2) * least, 110 - behind)
        tint = 0.5 if rng.random() < (0.4 if self.label == CLUTTER else 0.15) else 0.06
        self.colour = max(level, 0) * np.exp(rng.normal(0, tint, 3) - tint**2)

    def hold_course(self) -> None:
        """For a caller that moves its `place` itself, for longer than a turn could last."""
        self.velocity = self._acceleration = np.zeros(2)
        self._turning = np.zeros(4)

    def centre(self, time_s: float) -> Array:
        moved = time_s * (self.velocity + time_s / 2 * self._acceleration)
        return self.place + moved / math.hypot(1, math.hypot(*moved) / self.roam)

    def draw(self, picture: Array, time_s: float) -> Array:
        """Into float32 (h, w, 3). Returns its box."""
        parts, transform = self.body(time_s), self.transform(time_s)
        if self._band == "thermal":
            colours = self._cold + parts[:, HEAT, None] * (self.colour - self._cold)
        else:
            colours = parts[:, SHADE, None] * self.colour
        origin = self.centre(time_s) - self._middle
        paint(picture, parts, colours, transform, *origin, self._sun)
        if self._band == "night":
            self._draw_lamps(picture, parts[parts[:, LIGHT] > 0], transform, origin, time_s)
        edges = extent(parts, transform)
        return np.concatenate([origin + edges[:2], edges[2:] - edges[:2]])

    def transform(self, time_s: float) -> Array:
        return self._scale * view(*(self._pose + time_s * self._turning))

    def _draw_lamps(
        self, picture: Array, lamps: Array, transform: Array, origin: Array, time_s: float
    ) -> None:
        phase, rate, duty = self._blink
        glow = np.zeros_like(picture)
        for part in lamps:
            steady = part[LIGHT] == 3 or part[0] > 0
            if steady or (phase + rate * time_s) % 1 < duty:
                x, y = (16 * (origin + transform[:2] @ part[:3])).astype(int).tolist()
                colour = LAMP_COLOURS[int(part[LIGHT])].tolist()
                cv2.circle(glow, (x, y), round(12 + self._scale), colour, -1, shift=4)
        picture += 1.5 * cv2.GaussianBlur(glow, (0, 0), 0.8)
