"""Drawn backgrounds. Pictures are float32 (h, w, 3), and a film is (frames, h, w, 3)."""

import math
from itertools import pairwise

import cv2
import numpy as np

from dronesift.boxes import Array, Size
from dronesift.simulation.actors import log_uniform
from dronesift.simulation.flyers import SIDES, Rng


def texture(size: Size, grain: float, rng: Rng) -> Array:
    """Smooth noise of about unit spread, as (h, w)."""
    cells = rng.standard_normal([int(side / grain) + 3 for side in size[::-1]], np.float32)
    return cv2.resize(cells, size, interpolation=cv2.INTER_CUBIC)


def fractal(size: Size, finest: float, slope: float, rng: Rng) -> Array:
    grains = finest * 2.5 ** np.arange(4)
    weights = grains**slope / np.linalg.norm(grains**slope)
    return sum(float(w) * texture(size, g, rng) for w, g in zip(weights, grains, strict=True))  # type: ignore[return-value]


def sky(size: Size, rng: Rng) -> Array:
    colour = rng.uniform(60, 230) * np.exp(rng.uniform(-0.1, 0.6) * np.array([-1, -0.4, 0.2]))
    cloud = np.clip(fractal(size, rng.uniform(3, 12), 1, rng) - rng.uniform(-1, 2), 0, 2)[..., None]
    shade = np.float32(rng.uniform(70, 255)) - colour.astype(np.float32)
    return colour.astype(np.float32) + cloud * shade * np.float32(rng.uniform(0.1, 0.5))


def add_puff(picture: Array, place: Array, span: float, rng: Rng) -> Array:
    """A small cloud, or smoke."""
    y, x = np.indices(picture.shape[:2], np.float32)
    slant = (x - place[0]) * rng.normal(0, 0.3)
    away = np.hypot(x - place[0], (y - place[1] + slant) * rng.uniform(1, 3)) / (0.6 * span)
    ragged = fractal(picture.shape[1::-1], max(span / 12, 1.7), 0.5, rng) * rng.uniform(0.15, 0.5)
    cover = np.clip(1 - away + ragged * (away < 2), 0, 1)[..., None] * rng.uniform(0.2, 1)
    colour = rng.uniform(90, 255) * np.exp(rng.uniform(0, 0.2) * np.array([1, 0, -1]))
    return (picture + cover * (colour - picture)).astype(np.float32)


def rough_ground(size: Size, rng: Rng) -> Array:
    """Foliage, grass, rock or water."""
    grain = fractal(size, rng.uniform(1.6, 4.5), rng.uniform(-0.4, 0.7), rng)
    if rng.random() < 0.5:
        grain = np.tanh(np.float32(rng.uniform(1, 4)) * grain)
    colour = _colour(rng, 0.25)
    return colour + grain[..., None] * (colour / colour.mean() * np.float32(rng.uniform(6, 50)))


def flat_ground(size: Size, rng: Rng) -> Array:
    """Tarmac or lawn."""
    return _colour(rng, 0.06) + fractal(size, 1.7, -0.2, rng)[..., None] * np.float32(
        rng.uniform(1.5, 6)
    )


def built_ground(size: Size, rng: Rng) -> Array:
    """Roads with markings, walls with windows, and whatever stands about."""
    picture = np.empty((*size[::-1], 3), np.uint8)
    picture[:] = _colour(rng, 0.08)
    angle = rng.uniform(0, math.pi)
    for _ in range(rng.integers(1, 7)):
        turn = angle + rng.normal(0, 0.1) + math.pi / 2 * (rng.random() < 0.25)
        along, middle = np.array([math.cos(turn), math.sin(turn)]), rng.random(2) * size
        dash, colour = rng.choice([400, log_uniform(rng, 4, 30)]), _colour(rng, 0.2).tolist()
        thickness = round(log_uniform(rng, 1, 40 if dash == 400 else 5))
        for n in range(-5, 6) if dash < 400 else [0]:
            start, end = (middle + along * dash * (2 * n + side / 2) for side in SIDES)
            _line(picture, start, end, colour, thickness)
    for _ in range(int(log_uniform(rng, 1, 40)) - 1):
        corner, sides = rng.random(2) * size, log_uniform(rng, 3, 40) * rng.uniform(0.3, 1, 2)
        corners = (corner.astype(int).tolist(), (corner + sides).astype(int).tolist())
        cv2.rectangle(picture, *corners, _colour(rng, 0.2).tolist(), -1)
    grain = fractal(size, 1.7, 0.3, rng)[..., None] * np.float32(log_uniform(rng, 1, 12))
    return cv2.GaussianBlur(picture, (0, 0), 0.6).astype(np.float32) + grain


def add_skyline(picture: Array, rng: Rng) -> Array:
    """Tree tops or twigs, a ridge, a mast or wires, against the sky."""
    height, width = picture.shape[:2]
    size = width, height
    if rng.random() < 0.6:
        down = np.linspace(-1, 1, height, dtype=np.float32)[:, None] * np.float32(rng.uniform(0, 4))
        depth = (
            down + fractal(size, rng.uniform(1.5, 6), rng.uniform(0, 1), rng) - rng.uniform(0, 1.2)
        )
        cover = np.clip(4 * depth, 0, 1)[..., None]
    else:
        mask = np.zeros((height, width), np.uint8)
        top, spread = rng.random(2) * size, rng.uniform(0, 14)
        joints = [
            np.add(top, (spread * rng.uniform(-1, 1), y))
            for y in np.arange(0, height, rng.uniform(3, 12))
        ]
        for start, end in [
            *pairwise(joints),
            *((np.add(top, (x, 0)), np.add(top, (2 * x, height))) for x in (-spread, spread)),
        ]:
            _line(mask, start, end, [255], 1 + (spread < 3))
        for _ in range(rng.integers(4)):  # cross-arms, lamps and wires
            at, reach = (
                np.add(top, (0, rng.uniform(0, 20))),
                (log_uniform(rng, 3, 200), rng.normal(0, 3)),
            )
            _line(mask, at - reach, at + reach, [255], int(rng.integers(1, 4)))
        cover = cv2.GaussianBlur(mask, (0, 0), 0.6)[..., None] / np.float32(255)
    return picture + cover * (rough_ground(size, rng) * np.float32(rng.uniform(0.3, 1.2)) - picture)


def in_wind(picture: Array, times: Array, strength: float, rng: Rng) -> Array:
    """A film in which each place sways by about `strength` pixels."""
    if not strength:
        return np.repeat(picture[None], len(times), 0)
    height, width = picture.shape[:2]
    y, x = np.mgrid[:height, :width].astype(np.float32)
    grain, rate = log_uniform(rng, 5, 50), rng.uniform(2, 12)
    gusts = [strength * texture((width, height), grain, rng) for _ in range(2)]
    film = []
    for time_s in times:
        sway = math.sin(rate * time_s) * gusts[0] + math.cos(rate * time_s) * gusts[1]
        film.append(
            cv2.remap(
                picture,
                x + sway,
                y + 0.4 * sway[::-1],
                cv2.INTER_LINEAR,
                borderMode=cv2.BORDER_REFLECT,
            )
        )
    return np.stack(film)


def _colour(rng: Rng, tint: float) -> Array:
    return np.clip(rng.uniform(25, 215) * np.exp(rng.normal(0, tint, 3)), 5, 250).astype(np.float32)


def _line(picture: Array, start: Array, end: Array, colour: list[float], thickness: int) -> None:
    ends = ((8 * point).astype(int).tolist() for point in (start, end))
    cv2.line(picture, *ends, colour, thickness, cv2.LINE_AA, 3)  # type: ignore[call-overload]
