"""Does speed cost drones? Rendered ones over the street, with the gate and without.

It also times a scan of the street from a panning camera, and in snow. All of these are synthetic.
"""

import json
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import av
import cv2
import numpy as np
import pandas as pd
from mosaics import CANVAS, STREET_FPS, STREET_TILE, encode
from scan_speed import SCAN, loops_of, seconds, set_options

from dronesift.archive import scan
from dronesift.boxes import Array
from dronesift.classes import ALARMS
from dronesift.models.card import load_model
from dronesift.simulation.actors import Actor, log_uniform
from dronesift.simulation.flyers import FLYERS
from dronesift.video.reader import ClipReader

FLIGHT_S, FIRST_S, ROUNDS = 4.0, 4.0, 6  # a round has a flight over each of the six ground tiles
TIMED_S = 20


class Flight(NamedTuple):
    actor: Actor
    start_s: float


def flights(first: Array) -> list[Flight]:
    rng, made = np.random.default_rng(0), []
    for number in range(6 * ROUNDS):
        corner = np.multiply((number % 3, 1 + number % 6 // 3), STREET_TILE)
        start, end = corner + rng.uniform(0.1, 0.9, (2, 2)) * STREET_TILE
        actor = Actor(FLYERS[0], start, log_uniform(rng, 12, 40), rng)
        actor.light(
            "visible",
            float(first[corner[1] :, corner[0] :][: STREET_TILE[1], : STREET_TILE[0]].mean()),
            rng,
        )
        actor.hold_course()
        actor.velocity = (end - start) / FLIGHT_S
        made.append(Flight(actor, FIRST_S + number // 6 * (FLIGHT_S + 1) + rng.random()))
    return made


def altered(
    street: Path, path: Path, length_s: float, change: Callable[[Array, float], Array]
) -> Path:
    if not path.exists():
        shown = islice(_pictures(street), round(length_s * STREET_FPS))
        encode(
            path, (av.VideoFrame.from_ndarray(change(*each), "rgb24") for each in shown), STREET_FPS
        )
    return path


def _pictures(video: Path) -> Iterator[tuple[Array, float]]:
    return ((frame.shrunk(max(CANVAS)), frame.time_s) for frame in ClipReader(video))


def first_seen_s(events: pd.DataFrame, flight: Flight) -> float:
    """From the start of its flight to that of an alarm that is on it for three points."""
    starts = []
    for event in events[events["label"].isin(ALARMS)].itertuples():
        times = [
            time_s - flight.start_s
            for time_s, *place in json.loads(event.path)
            if 0 <= time_s - flight.start_s <= FLIGHT_S
            and np.hypot(*(flight.actor.centre(time_s - flight.start_s) - place))
            < flight.actor.span
        ]
        starts += times[:1] * (len(times) >= 3)
    return min(starts, default=np.nan)


def with_drones(street: Path, out: Path) -> tuple[Path, list[Flight]]:
    planned = flights(next(_pictures(street))[0])

    def fly(picture: Array, time_s: float) -> Array:
        painted = picture.astype(np.float32)
        for actor, start_s in planned:
            if 0 <= time_s - start_s <= FLIGHT_S:
                actor.draw(painted, time_s - start_s)
        return cv2.convertScaleAbs(painted)

    return altered(street, out / "drones.mp4", planned[-1].start_s + FLIGHT_S + 1, fly), planned


def compare_gates(street: Path, out: Path) -> None:
    (video, planned), model, seen = with_drones(street, out), load_model(), {}
    for gate in (True, False):
        model.with_card(search=model.card.search.model_copy(update={"gate": gate})).save(
            out / "model"
        )
        events = scan(video, out / f"gate-{gate}", model=out / "model").events
        seen[gate] = np.array([first_seen_s(events, flight) for flight in planned])
    later = (seen[True] - seen[False])[~np.isnan(seen[True] + seen[False])]
    on, off = (np.count_nonzero(~np.isnan(seen[gate])) for gate in (True, False))
    print(f"Of {len(planned)} drones, {on} raise an alarm with the gate, and {off} without.")
    print(f"The {len(later)} of both are later by (s):", np.sort(later).round(2).tolist())


def main() -> None:
    options = set_options(__doc__).parse_args()
    street, rng = (
        loops_of(options.clips, options.ground, options.out)["street"],
        np.random.default_rng(0),
    )
    starts, speeds = rng.random((2000, 2)) * CANVAS, rng.uniform((-60, 60), (60, 300), (2000, 2))

    def snow(picture: Array, time_s: float) -> Array:
        for n, place in enumerate(((starts + speeds * time_s) % CANVAS).astype(int).tolist()):
            cv2.circle(picture, place, 1 + n % 3, (245,) * 3, -1, cv2.LINE_AA)
        return picture

    def pan(picture: Array, time_s: float) -> Array:
        return np.roll(picture, round(-150 * time_s), 1)

    compare_gates(street, options.out)
    for change in (pan, snow):
        video = altered(street, options.out / f"{change.__name__}.mp4", TIMED_S, change)
        with TemporaryDirectory() as out:
            rate = TIMED_S * STREET_FPS / seconds([*SCAN, video, "--out", out])
            labels = pd.read_csv(Path(out, "events.csv"))["label"].value_counts().to_dict()
            print(f"{change.__name__}: {rate:.0f} FPS, with the events {labels}")


if __name__ == "__main__":
    main()
