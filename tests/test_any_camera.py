"""The shipped model at its default settings, on drawn flights: one flight is one event."""

import numpy as np
import pytest
from drawn import bird, events_of, film, frames_of, specks

from dronesift.models.card import load_model

RATES = [2, 5, 12, 30, 60, "variable", "repeated"]
SPEEDS = [0, 4, 15, 40, 60]  # pixels a frame
CAMERAS = ["still", "shaking", "panning"]
WIDTH, HEIGHT = 1280, 256


@pytest.fixture(scope="module")
def model():
    return load_model()


def recording(rate, speed, camera, seed=0):
    """Its frames, and when the flight starts and ends. The sky is empty before and after."""
    rng = np.random.default_rng([seed, RATES.index(rate), speed, CAMERAS.index(camera)])
    fps = {"variable": 15, "repeated": 5}.get(rate, rate)
    flown = min(max(round(1.2 * fps), 8), (WIDTH - 60) // max(speed, 1))
    empty = max(fps // 3, 2)
    steps = rng.choice([1, 1, 2, 4] if rate == "variable" else [2], flown + 2 * empty) / (2 * fps)
    times = np.cumsum(steps) - steps[0]
    start_s, end_s = times[empty], times[empty + flown - 1]
    places = [None] * len(times)
    heading = rng.choice([-1, 1])
    for n in range(empty, empty + flown):
        along = (times[n] - (start_s + end_s) / 2) * fps * speed
        places[n] = np.array([WIDTH / 2 + heading * along, 90 + 30 * np.sin(along / 300)])
        if not 12 < places[n][0] < WIDTH - 12:  # at a variable rate, it may leave early
            places[n] = None
    flown_s = times[[place is not None for place in places]]
    pictures = film(times, places, (WIDTH, HEIGHT), camera, seed=int(rng.integers(1000)))
    if rate == "repeated":
        times, pictures = np.arange(6 * len(times)) / 30, (p for p in pictures for _ in range(6))
    return frames_of(times, pictures), flown_s[0], flown_s[-1]


@pytest.mark.parametrize("camera", CAMERAS)
@pytest.mark.parametrize("speed", SPEEDS)
@pytest.mark.parametrize("rate", RATES)
def test_a_flight_is_one_event(rate, speed, camera, model):
    frames, start_s, end_s = recording(rate, speed, camera)
    (event,) = events_of(model, frames)
    assert min(event.end_s, end_s) - max(event.start_s, start_s) >= 0.75 * (end_s - start_s)


def among_specks(seed):
    times, size = np.arange(120) / 30, (640, 360)
    places = [
        np.array([60 + 170 * (t - 0.5), 120 + 20 * t]) if 0.5 <= t < 3.5 else None for t in times
    ]
    return frames_of(times, film(times, places, size, extra=specks(300, size, seed), seed=seed))


def seconds_on_the_drone(event):
    on = [t for t, x, y in event.path if np.hypot(x - 60 - 170 * (t - 0.5), y - 120 - 20 * t) < 12]
    return max(on) - min(on) if on else 0


def test_a_drone_among_300_specks_keeps_its_flight(model):
    assert max(map(seconds_on_the_drone, events_of(model, among_specks(0)))) >= 0.9 * 3


@pytest.mark.parametrize("speed", [12, 25, 40])
def test_a_fast_bird_leaves_no_ghosts(speed, model):
    times = np.arange(20 + 900 // speed) / 30
    places = [np.array([20.0 + speed * (n - 10), 80]) for n in range(len(times))]
    places = [place if 10 < place[0] < 890 else None for place in places]
    (event,) = events_of(model, frames_of(times, film(times, places, (900, 256), shape=bird)))
    assert all(abs(x - 20 - speed * (30 * t - 10)) < 12 for t, x, _ in event.path)
