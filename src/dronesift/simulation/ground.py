"""What moves and does not fly."""

import math

import numpy as np

from dronesift.boxes import Array
from dronesift.classes import CLUTTER
from dronesift.simulation.bodies import Body, blob, lamp, rigid, rod
from dronesift.simulation.flyers import SIDES, Kind, Rng


def vehicle(rng: Rng) -> Body:
    u = rng.uniform
    width, height = u(0.36, 0.48), u(0.18, 0.26)
    van = rng.random() < 0.3
    cabin, roof, glass = (
        (u(0.7, 0.95), u(0.3, 0.55), u(0.1, 0.4)) if van else (u(0.4, 0.6), 0.2, u(0.05, 0.5))
    )
    parts = [
        blob(
            (0.1, 0.1, -height - 0.1), (1.1, 1.2 * width, 0.02), 0, 0, u(0.3, 0.9), True
        ),  # shadow
        blob((0, 0, 0), (1, width, height), square=True),
        blob((-0.05, 0, height), (cabin + 0.1, 0.92 * width, roof), glass, 0.2, square=True),
        blob((-0.1, 0, height + 0.6 * roof), (0.8 * cabin, 0.85 * width, 0.5 * roof), square=True),
    ]
    for side in SIDES:
        parts += [
            blob((x, side * width, -height), (0.18, 0.06, 0.18), 0.08, 0.9) for x in (-0.6, 0.6)
        ]
        parts.append(blob((0.95, 0.7 * side * width, 0.03), (0.06, 0.1, 0.06), u(0.5, 3), 0.8))
        parts.append(lamp((1, 0.7 * side * width, 0), rng.choice([1, 3])))
    return rigid(parts)


def person(rng: Rng) -> Body:
    u = rng.uniform
    steps, start, stride, legs = u(0.7, 1.4), u(0, 7), u(0.1, 0.45), u(0.1, 1.2)
    parts = [
        blob((0, 0, 0.3), (0.17, 0.24, 0.45), 1, 0.7),
        blob((0.02, 0, 0.85), (0.12, 0.11, 0.14), u(0.2, 1.5), 1),
        blob((u(-0.5, 0.5), u(-0.5, 0.5), -1), (0.5, 0.25, 0.01), 0, 0, u(0, 0.5)),
    ]

    def at(time_s: float) -> Array:
        swing, limbs = stride * math.sin(start + 2 * math.pi * steps * time_s), []
        for side in SIDES:
            limbs.append(
                rod((0, 0.1 * side, 0.2), (side * swing, 0.1 * side, -1.05), 0.11, legs, 0.6)
            )
            limbs.append(
                rod((0, 0.25 * side, 0.7), (-side * swing, 0.3 * side, -0.1), 0.07, 1, 0.7)
            )
        return np.array(parts + limbs)

    return at


def debris(rng: Rng) -> Body:
    """A heap of unlike pieces that sway: leaves, a flag, a cyclist, an animal, a wave."""
    count = rng.integers(3, 14)
    sizes = rng.uniform(0.1, 0.5, (count, 3))
    places, shades = rng.normal(0, 0.4, (count, 3)), np.exp(rng.normal(-0.2, 0.6, count))
    parts = np.array(
        [blob(*piece, rng.random()) for piece in zip(places, sizes, shades, strict=True)]
    )
    rates, phases, sway = (
        rng.uniform(2, 12, (count, 3)),
        rng.uniform(0, 7, (count, 3)),
        rng.uniform(0, 0.3),
    )

    def at(time_s: float) -> Array:
        swayed = parts.copy()
        swayed[:, :3] += sway * np.sin(rates * time_s + phases)
        return swayed

    return at


GROUND = [
    Kind(CLUTTER, vehicle, 0.5, (0.3, 5), 0.15, 0.02),
    Kind(CLUTTER, person, 0.3, (0.2, 1.5), 0.15, 0.03),
    Kind(CLUTTER, debris, 0.2, (0.1, 4), 0.4, 0.5),
]
