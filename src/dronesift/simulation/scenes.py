"""Short square films with known contents: a background, clutter, and perhaps something flying."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dronesift.boxes import Array
from dronesift.classes import CLUTTER
from dronesift.simulation.actors import Actor, Band, any_of, log_uniform
from dronesift.simulation.flyers import FLYERS, SIDES, Rng
from dronesift.simulation.ground import GROUND
from dronesift.simulation.overlays import burnt_in_text, falling, fixed_marks, lens_dirt, streak
from dronesift.simulation.scenery import (
    add_puff,
    add_skyline,
    built_ground,
    flat_ground,
    in_wind,
    rough_ground,
    sky,
)


class Stage(NamedTuple):
    side: int
    times: Array  # of its frames, in seconds
    backdrop: Callable[[], Array]  # gives a real film that has nothing in it
    roam: float = math.inf  # how far anything may get from where it is at time 0


class Scene(NamedTuple):
    film: Array  # float32 (frames, side, side, 3)
    boxes: Array  # (objects, frames, 4), tight. The first is what the scene is of
    labels: list[str]


def flying_scene(stage: Stage, place: Array, span: float, rng: Rng) -> Scene:
    """A flyer at `place`, sometimes among others of its kind."""
    (side, times, *_), band = stage, _band(rng)
    setting = rng.choice(
        ["real", "sky", "skyline", "rough", "built"], p=[0.38, 0.22, 0.14, 0.19, 0.07]
    )
    if span < 8 and setting in ("rough", "built"):  # nobody could tell it from what walks there
        setting = "sky"
    film = _background(stage, setting, band, rng)
    kind = any_of(FLYERS, rng)
    actors = [Actor(kind, place, span, rng)]
    for _ in range(rng.integers(1, 4) if rng.random() < 0.12 else 0):
        other = place + span * rng.uniform(1.3, 4) * np.sign(rng.normal(size=2)) * rng.uniform(
            0.8, 1, 2
        )
        actors.append(Actor(kind, other, span * rng.uniform(0.7, 1.3), rng))
    is_busy = _behind(film[0], place, round(span / 2) + 2).std() > 12
    follows = not is_busy and rng.random() < 0.2
    for actor in actors:
        if follows:  # a camera that keeps up with it, and has no landmark to say so
            actor.velocity = rng.normal(0, 0.7 * span**0.5, 2)
        elif is_busy and np.hypot(*actor.velocity) < span:
            actor.velocity = rng.normal(0, 2 * span, 2)  # hovering, it would not be seen there
    boxes = _film(actors, film, stage, band, rng)
    if rng.random() < 0.12:
        overlay = falling if rng.random() < 0.65 and span > 8 else burnt_in_text
        overlay(film, times, place + span * rng.choice(SIDES, 2) + rng.normal(0, side / 4, 2), rng)
    return Scene(film, boxes, [kind.label] * len(actors))


def cluttered_scene(stage: Stage, place: Array, span: float, rng: Rng) -> Scene:
    """Nothing flies in it. Something that might be taken for a flyer is at `place`."""
    (side, times, *_), band, what = stage, _band(rng), rng.random()
    boxes = np.tile([*(place - span / 2), span, span], (1, len(times), 1))
    if what < 0.4:
        film = _background(
            stage, rng.choice(["built", "built", "built", "rough", "flat"]), band, rng
        )
        kind = any_of(GROUND, rng)
        places = [place, *(rng.random((rng.choice([0, 0, 1, 3]), 2)) * side)]
        actors = [Actor(kind, at, max(span, 5) * rng.uniform(0.9, 1.6), rng) for at in places]
        boxes = _film(actors, film, stage, band, rng)[:1]
    elif what < 0.48:
        clouded = add_puff(sky((side, side), rng), place, 1.3 * max(span, 10), rng)
        film = in_wind(clouded, times, 0.5 * (rng.random() < 0.5), rng)
    elif what < 0.56:
        film = _background(
            stage,
            rng.choice(["built", "rough", "flat"]),
            "night" if rng.random() < 0.3 else band,
            rng,
            windy=0,
        )
        fixed_marks(film, times, place, rng)
    elif what < 0.74:
        setting = rng.choice(["skyline", "skyline", "rough", "built", "sky"])
        film = _background(stage, setting, band, rng, windy=0.6)
    else:
        overlay = [burnt_in_text, burnt_in_text, lens_dirt, falling, falling, streak][
            rng.integers(6)
        ]
        band = "night" if overlay is streak and rng.random() < 0.7 else band
        setting = rng.choice(["real", "sky", "skyline", "rough"])
        film = _background(stage, setting, band, rng)
        if (path := overlay(film, times, place, rng)) is not None:
            boxes[0, :, :2] = path - span / 2
    return Scene(film, boxes, [CLUTTER])


def _band(rng: Rng) -> Band:
    draw = rng.random()
    return "visible" if draw < 0.56 else "thermal" if draw < 0.96 else "night"


def _background(stage: Stage, setting: str, band: Band, rng: Rng, windy: float = 0.2) -> Array:
    size, times = (stage.side, stage.side), stage.times
    if setting == "real":
        film = stage.backdrop()
    else:
        picture = {"rough": rough_ground, "built": built_ground, "flat": flat_ground}.get(
            setting, sky
        )(size, rng)
        picture = add_skyline(picture, rng) if setting == "skyline" else picture
        sways = setting in ("skyline", "rough") and rng.random() < windy
        film = in_wind(picture, times, log_uniform(rng, 0.3, 4) * sways, rng)
    if band == "night":
        return film * np.float32(rng.uniform(0.03, 0.3))
    if band == "thermal":  # where the sky is cold, and the ground warm
        grey = film[..., 1:2]
        film = (255 - grey if setting == "skyline" else grey) * np.float32(rng.uniform(0.35, 0.9))
        return film.repeat(3, 3)
    return film


def _behind(picture: Array, place: Array, reach: int) -> Array:
    x, y = np.clip(place.astype(int) - reach, 0, len(picture) - 1)
    return picture[y : y + 2 * reach + 1, x : x + 2 * reach + 1, 1]


def _film(actors: list[Actor], film: Array, stage: Stage, band: Band, rng: Rng) -> Array:
    times = stage.times
    now = film[np.abs(times).argmin()]
    for actor in actors:
        actor.roam = stage.roam
        actor.light(band, max(float(_behind(now, actor.place, 3).mean()), 0), rng)
    return np.array(
        [[actor.draw(*shot) for shot in zip(film, times, strict=True)] for actor in actors]
    )
