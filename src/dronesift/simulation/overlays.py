"""What comes between the camera and the scene.

Each draws on a film, with something at `place` at time 0. If that moves, it returns its path.
"""

import math

import cv2
import numpy as np

from dronesift.boxes import Array
from dronesift.simulation.actors import log_uniform
from dronesift.simulation.flyers import SIDES, Rng

SYMBOLS = list("0123456789:-/.%#+=ACEFHIMNPRSTWXYZ")


def burnt_in_text(film: Array, times: Array, place: Array, rng: Rng) -> None:
    """A clock, or a reticle. It slides where the camera's motion has been taken out."""
    size, thickness = log_uniform(rng, 0.25, 1.1), int(rng.integers(1, 3))
    texts = ["".join(rng.choice(SYMBOLS, length := rng.integers(1, 9)))]
    texts.append(texts[0][:-1] + rng.choice(SYMBOLS))
    start = place + np.array([-20 * rng.uniform(0, length), 10]) * size
    arms = rng.permutation([(1, 0), (0, 1), (-1, 0), (0, -1)])[: rng.integers(1, 5)]
    arms, is_text = arms * log_uniform(rng, 4, 80), rng.random() < 0.6
    slide, tick_s = rng.normal(0, 40, 2) * (rng.random() < 0.3), rng.uniform(-0.5, 0.5)
    level = rng.choice([0, 255, 255])
    for picture, time_s in zip(film, times, strict=True):
        ink = np.zeros(picture.shape[:2], np.uint8)
        if is_text:
            cv2.putText(
                ink,
                texts[int(time_s > tick_s)],
                _point(start + slide * time_s),
                0,
                size,
                [255],
                thickness,
                cv2.LINE_AA,
            )
        for arm in () if is_text else arms:
            middle = place + slide * time_s
            cv2.line(ink, _point(middle), _point(middle + arm), [255], thickness)
        _lay(picture, ink, level)


def lens_dirt(film: Array, times: Array, place: Array, rng: Rng) -> None:
    """A soft stain, a drop, a dead pixel or a star."""
    ink: Array = np.zeros(film.shape[1:3], np.uint8)
    radius = log_uniform(rng, 0.6, 9)
    axes = round(radius * rng.uniform(0.8, 1.2)), round(radius * rng.uniform(0.8, 1.2))
    cv2.ellipse(ink, _point(place), axes, rng.uniform(0, 180), 0, 360, [rng.uniform(30, 140)], -1)
    ink = cv2.GaussianBlur(ink, (0, 0), radius * rng.uniform(0.4, 0.9))
    level = rng.choice([0, 0, 255])
    for picture in film:
        _lay(picture, ink, level)


def fixed_marks(film: Array, times: Array, place: Array, rng: Rng) -> None:
    """Grit, paint, or lamps in the dark."""
    ink: Array = np.zeros(film.shape[1:3], np.uint8)
    others = rng.random((int(log_uniform(rng, 1, 14)) - 1, 2)) * ink.shape[::-1]
    for number, at in enumerate([place, *others]):
        reach = log_uniform(rng, 0.2, 7) * rng.normal(0, (1, 0.4))
        ends = ((8 * (at + side * reach)).astype(int).tolist() for side in SIDES)
        strength = rng.uniform(60, 255) * (rng.random() if number else 1)
        cv2.line(ink, *ends, [strength], int(rng.integers(1, 5)), cv2.LINE_AA, 3)  # type: ignore[call-overload]
    ink, level = (
        cv2.GaussianBlur(ink, (0, 0), rng.uniform(0.4, 1.2)),
        rng.choice([0, 255, 255, 330]),
    )
    for picture in film:
        _lay(picture, ink, level)


def falling(film: Array, times: Array, place: Array, rng: Rng) -> Array:
    """Snow, rain or midges: many at once, each at its own speed."""
    height, width = film.shape[1:3]
    count = 2 + int(height * width / log_uniform(rng, 250, 2500))
    starts = np.vstack([place, rng.random((count - 1, 2)) * (width, height)])
    speed = log_uniform(rng, 25, 500)
    speeds = speed * rng.normal(
        (rng.normal(0, 0.3), rng.choice([1, 1, 0])), rng.uniform(0.1, 0.5), (count, 2)
    )
    sizes = (
        np.maximum(rng.uniform(0.5, 1.3, count) * log_uniform(rng, 1.5, 5), 1).round().astype(int)
    )
    exposure_s, softness = rng.choice([0, 0, 0.02]), rng.uniform(0.3, 1)
    dark, strength = rng.random(count) < rng.choice([0, 0, 0.5, 1]), rng.uniform(120, 300)
    for picture, time_s in zip(film, times, strict=True):
        heads = (starts + speeds * time_s) % (width, height)
        ends = (8 * np.stack([heads, heads + speeds * exposure_s], 1)).astype(int).tolist()
        for level, these in ((255, ~dark), (30, dark)):
            if these.any():
                ink = np.zeros((height, width), np.uint8)
                for n in np.flatnonzero(these):
                    cv2.line(ink, *ends[n], [min(strength, 255)], sizes[n], cv2.LINE_AA, 3)  # type: ignore[call-overload]
                _lay(picture, cv2.GaussianBlur(ink, (0, 0), softness), level)
    return (place + speeds[0] * times[:, None]) % (width, height)


def streak(film: Array, times: Array, place: Array, rng: Rng) -> Array:
    """A meteor, or an insect close to the lens: a bright smear that flares and is gone."""
    velocity = log_uniform(rng, 30, 900) * rng.normal(0, 0.7, 2)
    trail_s, life_s, thickness = (
        rng.uniform(0.02, 0.15),
        rng.uniform(0.1, 0.8),
        int(log_uniform(rng, 1, 7)),
    )
    for picture, time_s in zip(film, times, strict=True):
        ink, head = np.zeros(picture.shape[:2], np.uint8), place + velocity * time_s
        bright = 255 * math.exp(-((time_s / life_s) ** 2)) * rng.uniform(0.6, 1)
        cv2.line(
            ink, _point(head), _point(head - velocity * trail_s), [bright], thickness, cv2.LINE_AA
        )
        _lay(picture, cv2.GaussianBlur(ink, (0, 0), 0.4 + thickness / 3), 255)
    return place + velocity * times[:, None]


def _point(place: Array) -> tuple[int, int]:
    return round(place[0]), round(place[1])


def _lay(picture: Array, ink: Array, level: float) -> None:
    if (area := cv2.boundingRect(ink))[2]:
        x, y, width, height = area
        part = picture[y : y + height, x : x + width]
        part += (
            ink[y : y + height, x : x + width, None]
            * np.float32(1 / 255)
            * (np.float32(level) - part)
        )
