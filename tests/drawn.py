"""Drawn flights with known answers, as any camera would record them. No model trains on these."""

from functools import cache

import cv2
import numpy as np

from dronesift.events.builder import EventBuilder
from dronesift.inference.stream import Stream
from dronesift.video.frame import Frame
from dronesift.video.pixels import RgbPixels

FINE = 4  # shapes are drawn this much finer
MARGIN = 16  # of scene, round all that a camera sees


@cache
def scene(width, height, seed):
    """A sky with a little cloud, over trees."""
    rng = np.random.default_rng(seed)

    def texture(grain):
        cells = rng.standard_normal((height // grain + 2, width // grain + 2), np.float32)
        return cv2.resize(cells, (width, height), interpolation=cv2.INTER_CUBIC)[..., None]

    down = np.linspace(0, 1, height, dtype=np.float32)[:, None, None]
    sky = np.array([110, 150, 200]) + down * np.array([90, 60, 15]) + 4 * texture(60)
    trees = np.array([65, 85, 55]) + 14 * texture(3) + 10 * texture(12)
    return np.where(down > 0.75 + 0.02 * texture(25), trees, sky).clip(8, 247).astype(np.uint8)


def quadcopter(u, v, time_s):
    body = (u / 0.3) ** 2 + (v / 0.22) ** 2 < 1
    arms = (abs(u) < 0.85) & (abs(v + 0.05) < 0.08)
    motors = (abs(abs(u) - 0.75) < 0.1) & (abs(v + 0.12) < 0.15)
    rotors = (abs(abs(u) - 0.72) < 0.28) & (abs(v + 0.28) < 0.04)
    legs = (abs(abs(u) - 0.22 - 0.2 * v) < 0.05) & (abs(v - 0.3) < 0.2)
    return body | arms | motors | rotors | legs


def bird(u, v, time_s):
    flap = np.sin(27 * time_s)
    wings = (abs(u) < 1) & (abs(v - flap * (0.3 - 0.8 * abs(u))) < 0.2 - 0.12 * abs(u))
    return wings | ((u / 0.22) ** 2 + ((v - 0.3 * flap) / 0.27) ** 2 < 1)


def draw(picture, shape, centre, time_s, span=18):
    left, top = np.maximum(np.subtract(centre, span / 2).astype(int) - 1, 0)
    patch = picture[top : top + span + 3, left : left + span + 3]
    rows, columns = patch.shape[:2]
    y, x = (np.mgrid[: rows * FINE, : columns * FINE] + 0.5) / FINE
    inside = shape((x + left - centre[0]) * 2 / span, (y + top - centre[1]) * 2 / span, time_s)
    cover = inside.reshape(rows, FINE, columns, FINE).mean((1, 3))[..., None]
    patch[:] = patch + cover * (40.0 - patch)


def camera_path(kind, frames, rng):
    if kind == "shaking":
        return rng.uniform(-5, 5, (frames, 2))
    return np.arange(frames)[:, None] * ([2.3, 0] if kind == "panning" else [0, 0])


def film(times, places, size, camera="still", shape=quadcopter, extra=None, seed=0, span=18):
    """`places` are in the picture of a camera that does not shake, or None where nothing flies."""
    rng = np.random.default_rng(seed)
    offsets = camera_path(camera, len(times), rng)
    whole = scene(size[0] + 2 * MARGIN + 1024, size[1] + 2 * MARGIN, seed % 3)
    noise = rng.normal(4, 1.5, (size[1] + 64, size[0], 1)).clip(0, 8).astype(np.uint8).repeat(3, 2)
    for time_s, place, offset in zip(times, places, offsets, strict=True):
        picture = cv2.getRectSubPix(whole, size, tuple(MARGIN + offset + np.subtract(size, 1) / 2))
        if place is not None:
            draw(picture, shape, place - offset * (camera == "shaking"), time_s, span)
        if extra:
            extra(picture, time_s)
        yield cv2.add(picture, noise[rng.integers(64) :][: size[1]])


def frames_of(times, pictures):
    return (Frame(n, t, RgbPixels(p)) for n, (t, p) in enumerate(zip(times, pictures, strict=True)))


def specks(count, size, seed=0):
    """Snow: each falls at its own speed, and comes in again at the top."""
    rng = np.random.default_rng(seed)
    starts, radii = rng.random((count, 2)) * size, rng.uniform(1, 2.2, count)
    speeds = rng.uniform((-40, 40), (40, 160), (count, 2))
    shades = rng.choice([60, 245], count).tolist()

    def fall(picture, time_s):
        places = (16 * ((starts + speeds * time_s) % size)).astype(int).tolist()
        for place, radius, shade in zip(places, radii, shades, strict=True):
            cv2.circle(picture, place, int(16 * radius), (shade,) * 3, -1, cv2.LINE_AA, 4)

    return fall


def events_of(model, frames):
    """As a scan raises them, at the default settings."""
    threshold, rules = model.card.thresholds.score, model.card.search.events
    faint = model.card.thresholds.model_copy(update={"score": rules.keep_score})
    builder, news = EventBuilder(threshold, settings=rules), []
    for result in Stream(model.with_card(thresholds=faint)).run(frames):
        news += builder.update(result.time_s, result.step_s, result.detections)
    return [event for state, event in news + builder.finish() if state == "end"]
