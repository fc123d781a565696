"""Synthetic surveillance clips, so that the pipeline runs with no data and no network."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from dronesift.boxes import Array, clip_boxes
from dronesift.classes import TARGET
from dronesift.common.files import write_text
from dronesift.common.parallel import map_clips
from dronesift.simulation.actors import Actor
from dronesift.simulation.flyers import FLYERS
from dronesift.simulation.settings import SampleSettings
from dronesift.video.writer import write_video

FPS = 30
SENSOR_NOISE = 1.5  # grey levels
FLIGHT_SHARE = (0.28, 0.36)  # of a clip's frames; a bird adds a tenth, so over half stay empty
BIRD_SHARE = 0.1


@dataclass(frozen=True)
class Flight:
    label: str
    start: int
    path: Array  # (frames, 2) centres
    span: float  # width in pixels
    faint: bool  # mottled like the trees, so that against them only its motion gives it away

    def box(self, frame: int) -> Array | None:
        if not 0 <= frame - self.start < len(self.path):
            return None
        size = np.array([self.span, 0.6 * self.span])
        return np.concatenate([self.path[frame - self.start] - size / 2, size])


def write_sample(out: Path, settings: SampleSettings) -> None:
    """Replaces an earlier sample in `out`, and leaves every other file alone."""
    for path in out.glob("synthetic_*"):
        if re.fullmatch(r"synthetic_\d{3,}\.(mp4|csv)", path.name):
            path.unlink()
    map_clips(partial(_write_clip, out, settings), range(settings.clips), "sample")


def _write_clip(out: Path, settings: SampleSettings, number: int) -> None:
    rng = np.random.default_rng([settings.seed, number])
    width, height = (side // 2 * 2 for side in settings.size)
    scene = Landscape(width, height, rng)
    flights = _plan(settings.frames, width, height, faint=number % 2 == 1, rng=rng)
    write_video(out / f"synthetic_{number:03}.mp4", scene.film(flights, settings.frames))

    lines = ["frame,label,x,y,w,h"]
    for frame in range(settings.frames):
        rows = []
        for flight in flights:
            if (box := flight.box(frame)) is not None:
                seen = clip_boxes(box[None], width, height)[0]
                rows.append(f"{frame},{flight.label}," + ",".join(f"{value:.2f}" for value in seen))
        lines += rows or [f"{frame},,,,,"]
    write_text(out / f"synthetic_{number:03}.csv", "\n".join(lines) + "\n")


def _plan(
    frames: int, width: int, height: int, faint: bool, rng: np.random.Generator
) -> list[Flight]:
    """A drone that enters, hovers and leaves, and a bird that crosses a corner of the sky."""
    length = int(frames * rng.uniform(*FLIGHT_SHARE))
    from_left = rng.random() < 0.5
    inward = np.array([1 if from_left else -1, 0])
    entry = np.array([0 if from_left else width, rng.uniform(0.12, 0.4) * height])
    hover = entry + inward * rng.uniform(0.18, 0.3) * width
    hover[1] = rng.uniform(0.78, 0.88) * height if faint else rng.uniform(0.15, 0.45) * height
    leave = (
        np.array([entry[0], rng.uniform(0.7, 0.9) * height])
        if faint
        else np.array([hover[0] + inward[0] * 0.2 * width, 0])
    )
    phase = np.linspace(0, 1, length)
    stops = [entry, hover, hover, leave]
    path = np.column_stack(
        [np.interp(phase, [0, 0.38, 0.68, 1], axis) for axis in np.transpose(stops)]
    )
    sway = np.sin(np.arange(length)[:, None] * rng.uniform(0.25, 0.45, 2) + rng.uniform(0, 6, 2))
    path += 2.5 * sway * np.sin(np.pi * phase)[:, None] ** 0.5  # holding a place in wind
    start = int(rng.uniform(0.2, 0.6) * frames)
    drone = Flight(TARGET, start, path.clip(0, (width, height)), rng.uniform(13, 19), faint)

    length = int(frames * BIRD_SHARE)
    side = width * rng.integers(2)
    at_side = np.array([side, rng.uniform(0.2, 0.45) * height])
    at_top = np.array([abs(side - rng.uniform(0.25, 0.4) * width), 0])
    path = np.linspace(at_side, at_top, length)[:: rng.choice([-1, 1])]
    return [
        drone,
        Flight("bird", int(rng.integers(frames - length)), path, rng.uniform(11, 16), False),
    ]


class Landscape:
    """A sky with drifting cloud over a line of trees in wind."""

    def __init__(self, width: int, height: int, rng: np.random.Generator) -> None:
        self.width, self.height, self.rng = width, height, rng
        y, x = np.mgrid[:height, :width].astype(np.float32)
        self.x, self.y = x, y
        zenith = np.array([85, 135, 205]) + rng.random() * np.array([75, 35, -15])  # clear to grey
        self.sky = (zenith + (y / height)[..., None] * (215 - zenith) * 0.8).astype(np.float32)
        self.cloud = (
            np.clip(self._texture(14) + 0.4 * self._texture(5) - rng.uniform(0, 1), 0, 2) / 2.5
        )
        self.drift = rng.uniform(-0.06, 0.06)
        treeline = height * (0.62 + 0.04 * self._texture(12)[0]) + 3 * self._texture(1.5)
        self.foliage = rng.uniform((55, 75, 45), (80, 100, 65))
        leaves = self.foliage + 20 * (self._texture(1.1) + 0.4 * self._texture(4))[..., None]
        self.trees = np.dstack([leaves, np.clip(y - treeline, 0, 1)]).astype(np.float32)
        self.gusts = 2 * self._texture(20)
        self.wind = rng.uniform(0.15, 0.35)

    def _texture(self, grain: float) -> Array:
        noise = cv2.GaussianBlur(self.rng.standard_normal(self.x.shape, np.float32), (0, 0), grain)
        return (noise - noise.mean()) / noise.std()

    def film(self, flights: list[Flight], frames: int) -> Iterator[Array]:
        actors = [self._cast(flight) for flight in flights]
        for frame in range(frames):
            cloud = self._shifted(self.cloud, self.drift * frame)[..., None]
            trees = self._shifted(self.trees, self.wind * np.sin(0.15 * frame + self.gusts))
            picture = self.sky + cloud * (235 - self.sky)
            picture += trees[..., 3:] * (trees[..., :3] - picture)
            for flight, actor in zip(flights, actors, strict=True):
                if flight.box(frame) is not None:
                    self._draw(picture, flight, actor, frame)
            noise = SENSOR_NOISE * self.rng.standard_normal(
                (self.height, self.width, 1), np.float32
            )
            yield np.clip(picture + noise + 0.5, 0, 255).astype(np.uint8)

    def _shifted(self, layer: Array, by: Array | float) -> Array:
        x = (self.x + by).astype(np.float32)
        return cv2.remap(layer, x, self.y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)

    def _cast(self, flight: Flight) -> Actor:
        kind = next(kind for kind in FLYERS if kind.label == flight.label)
        actor = Actor(kind._replace(bank=kind.bank / 4), flight.path[0], flight.span, self.rng)
        actor.hold_course()
        actor.colour = np.full(3, 45.0)
        return actor

    def _draw(self, picture: Array, flight: Flight, actor: Actor, frame: int) -> None:
        actor.place = flight.path[frame - flight.start]
        if not flight.faint:
            actor.draw(picture, frame / FPS)
            return
        # As the leaves are, in colour and in grain.
        cover, actor.colour = np.zeros_like(picture), np.ones(3)
        actor.draw(cover, frame / FPS)
        u, v = (
            10 * (self.x - actor.place[0]) / flight.span,
            10 * (self.y - actor.place[1]) / flight.span,
        )
        mottle = 40 * np.sin(u + flight.span) * np.cos(v + 7 * flight.span)
        picture += np.minimum(2 * cover, 1) * (self.foliage + mottle[..., None] - picture)
