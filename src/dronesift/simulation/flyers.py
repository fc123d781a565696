"""What flies: a new build of each kind from every draw."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dronesift.boxes import Array
from dronesift.classes import TARGET
from dronesift.simulation.bodies import Body, blade, blob, lamp, rigid, rod

Rng = np.random.Generator
SIDES = -1, 1


def multicopter(rng: Rng) -> Body:
    u = rng.uniform
    arms = int(rng.choice([4, 6, 8], p=[0.78, 0.18, 0.04]))
    width, height = u(0.14, 0.36), u(0.09, 0.26)
    length, sag = width * u(1, 2), u(-0.05, 0.18)
    parts = [blob((0, 0, -sag), (length, width, height), 1, u(0.7, 1), square=rng.random() < 0.4)]
    arm, motor, rise = u(0.025, 0.085), u(0.055, 0.11), u(0, 0.12)
    disc, haze, motor_shade = u(0.3, 0.62) * (4 / arms) ** 0.8, u(0, 0.35), rng.choice([1, 0.35])
    arm_heat, motor_heat, stretch = u(0.1, 0.7), u(0.4, 1), u(0.8, 1.1)
    guards, feet = rng.random() < 0.1, rng.random() < 0.3
    for n in range(arms):
        angle = 2 * math.pi * (n + 0.5) / arms
        x, y = stretch * math.cos(angle), math.sin(angle)
        parts += [
            rod((-0.1 * x, -0.1 * y, -sag), (1.1 * x, 1.1 * y, rise), arm, 1, arm_heat),
            blob((x, y, rise + 0.04), (motor, motor, 1.2 * motor), motor_shade, motor_heat),
            blob(
                (x, y, rise + 0.16), (disc, disc, 0.03), motor_shade, 0.2, 0.6 if guards else haze
            ),
            lamp((x, y, rise - 0.08), 1 if x > 0 else 2),
        ]
        if feet:
            parts.append(rod((x, y, rise), (x, y, rise - 0.3), 0.04))
    belly = -sag - height
    if not feet and rng.random() < 0.7:
        drop, splay, leg = u(0.15, 0.55), u(0.25, 0.5), u(0.02, 0.045)
        for side in SIDES:
            parts.append(
                rod((-0.4, side * splay, belly - drop), (0.4, side * splay, belly - drop), leg)
            )
            for x in (-0.2, 0.2):
                parts.append(
                    rod((x, side * 0.15, -sag), (x, side * splay, belly - drop - 0.05), leg)
                )
    if rng.random() < 0.7:
        size = u(0.07, 0.2)  # a camera, or a load
        parts.append(blob((u(0, 0.2), 0, belly - 0.7 * size), (size,) * 3, u(0.2, 1), u(0.3, 1)))
    return rigid(parts)


def fixed_wing(rng: Rng) -> Body:
    """A flying wing, a delta, or a pod with two booms."""
    u = rng.uniform
    kind = rng.integers(3)
    sweep, chord = [(u(0.3, 0.6), u(0.16, 0.26)), (u(0.7, 1), u(0.35, 0.5)), (0, u(0.08, 0.12))][
        kind
    ]
    parts = [
        blob((0.1, 0, 0), (u(0.35, 0.7), 0.1, 0.1), 1, 0.7),
        blob((-0.4, 0, 0), (0.07,) * 3, 0.4, 1),
    ]
    for side in SIDES:
        tip = -sweep, side, 0.03
        parts += [
            blade((0.1 + sweep / 3, -0.3 * side, 0), tip, chord, 0.025),
            lamp(tip, 1.5 + side / 2),
        ]
        if kind < 2:
            parts.append(
                blade((-sweep, 0.9 * side, -0.08), (-sweep - 0.1, 0.9 * side, 0.2), 0.1, 0.015)
            )
        else:
            parts.append(rod((0.1, 0.25 * side, 0), (-1, 0.25 * side, 0), 0.02))
            parts.append(blade((-0.9, 0.28 * side, 0), (-0.9, 0, 0.25), 0.08, 0.015))
    return rigid(parts)


def airplane(rng: Rng) -> Body:
    u = rng.uniform
    jet = rng.random() < 0.7
    length, girth = (u(0.9, 1.3), u(0.09, 0.13)) if jet else (u(0.65, 0.85), u(0.09, 0.13))
    sweep, root = (u(0.25, 0.55), -0.5 * girth) if jet else (u(0, 0.08), rng.choice(SIDES) * girth)
    rise, chord, paint = u(0.02, 0.14), u(0.09, 0.16), u(0.5, 1)
    fin, tail = u(0.28, 0.45), -0.88 * length
    parts = [
        blob((0, 0, 0), (length, girth, girth), square=rng.random() < 0.6),
        blade((tail + 0.2, 0, -0.05), (tail - 0.12, 0, fin), 0.14, 0.018, u(0.3, 1)),
        lamp((0, 0, -girth), 1),
        lamp((length, 0, 0), 3),
    ]
    stabiliser = 0.9 * fin * (rng.random() < 0.3)
    engines = [[(0.15, 0.33)], [(0.15, 0.3), (0, 0.58)], [(tail + 0.35, 0.2)], []][
        rng.integers(4 - jet)
    ]
    gear = rng.random() < 0.4
    for side in SIDES:
        tip = 0.1 - sweep, side, root + rise
        parts += [
            blade((0.15 + sweep / 3, -0.25 * side, root), tip, chord, 0.022, paint, 0.25),
            blade(
                (tail + 0.05, -0.1 * side, stabiliser),
                (tail - 0.12 * jet, 0.38 * side, stabiliser + 0.03),
                0.07,
                0.015,
                paint,
            ),
            lamp(tip, 3),
        ]
        parts += [
            blob((x, side * y, root - 0.05), (0.14, 0.06, 0.06), u(0.4, 1), 1) for x, y in engines
        ]
        if gear:
            parts.append(rod((0, 0.2 * side, 0), (0, 0.2 * side, -0.3), 0.03, 0.3))
    return rigid(parts)


def helicopter(rng: Rng) -> Body:
    u = rng.uniform
    length, width, height = u(0.33, 0.55), u(0.14, 0.2), u(0.16, 0.24)
    tail, boom, mast = -u(1, 1.25), u(0.03, 0.08), height + u(0.12, 0.2)
    parts = [
        blob((0.1, 0, 0), (length, width, height), square=rng.random() < 0.3),
        blob(
            (0.1 + 0.5 * length, 0, 0.05),
            (0.45 * length, 0.9 * width, 0.6 * height),
            u(0.2, 1.4),
            0.3,
        ),
        blob((-0.1, 0, 0.8 * height), (0.28, 0.1, 0.1), u(0.5, 1), 1),
        rod((0.2, 0, 0.04), (tail - 0.1, 0, 0.12), boom, 1, 0.45),
        blade((tail + 0.05, 0, -0.1), (tail - 0.08, 0, u(0.25, 0.42)), u(0.05, 0.12), 0.015),
        blade((tail + 0.25, -0.22, 0.1), (tail + 0.25, 0.22, 0.1), 0.04, 0.012),
        rod((0, 0, height), (0, 0, mast + 0.04), 0.035, 0.4, 0.8),
        blob((0, 0, mast), (1, 1, 0.01), 0.3, 0.2, u(0, 0.12)),
        lamp((tail, 0, 0.3), 1),
        lamp((0.3, 0, -height), 3),
    ]
    for side in SIDES if rng.random() < 0.75 else ():
        y, z = side * (width + 0.05), -height - 0.1
        parts.append(rod((-0.3, y, z), (0.5, y, z), 0.018, 0.4))
        parts += [rod((x, y / 2, 0), (x, y, z - 0.03), 0.016, 0.4) for x in (-0.1, 0.3)]
    blades, turns, start, sharp = int(rng.integers(2, 6)), u(4, 8), u(0, 7), u(0.1, 1)

    def at(time_s: float) -> Array:
        angles = (start + 2 * math.pi * (turns * time_s + n / blades) for n in range(blades))
        tips = [(math.cos(angle), math.sin(angle), mast + 0.05) for angle in angles]
        return np.array(
            parts + [blade((0, 0, mast), t, 0.025, 0.02, 0.3, 0.25, sharp) for t in tips]
        )

    return at


def bird(rng: Rng) -> Body:
    """It flaps, or it glides with wings that are never quite still."""
    u = rng.uniform
    length, girth, chord = u(0.28, 0.5), u(0.07, 0.15), u(0.1, 0.24)
    beats, start = math.exp(u(math.log(2.2), math.log(12))), u(0, 7)
    stroke = u(0.45, 1) if rng.random() < 0.78 else u(0.02, 0.15)
    lift, droop, sweep, tips = u(0, 0.3), u(0, 0.5), u(0.05, 0.4), rng.choice([1, u(0.3, 1)])
    parts = [
        blob((0, 0, 0), (length, girth, girth), 1, u(0.6, 1)),
        blob((length * u(0.9, 1.2), 0, 0.02), (0.1, 0.06, 0.06), 1, 1),
        blob((-length, 0, 0), (u(0.12, 0.28), u(0.05, 0.16), 0.02), 1, 0.2),
    ]

    def at(time_s: float) -> Array:
        phase = start + 2 * math.pi * beats * time_s
        inner = lift + stroke * math.sin(phase)
        outer = lift - droop + 1.3 * stroke * math.sin(phase - 0.7)  # the hand lags the arm
        fold = 0.3 * stroke * max(math.cos(phase), 0)
        wings = []
        for side in SIDES:
            y, z, reach = 0.45 * side * math.cos(inner), 0.45 * math.sin(inner), 0.62 * (1 - fold)
            tip = -sweep - fold, y + side * reach * math.cos(outer), z + reach * math.sin(outer)
            wings.append(
                blade((0.05, -0.3 * y, -0.3 * z), (0.1, 1.35 * y, 1.35 * z), chord, 0.03, 1, 0.45)
            )
            wings.append(blade((0.15, 0.6 * y, 0.7 * z), tip, 0.75 * chord, 0.02, tips, 0.2))
        return np.array(parts + wings)

    return at


class Kind(NamedTuple):
    label: str
    build: Callable[[Rng], Body]
    share: float  # of the flyers
    speed: tuple[float, float]  # its own sizes a second
    hovers: float  # the share of them that do
    bank: float  # radians


FLYERS = [
    Kind(TARGET, multicopter, 0.38, (0.5, 20), 0.3, 0.2),
    Kind(TARGET, fixed_wing, 0.02, (5, 20), 0, 0.4),
    Kind("bird", bird, 0.24, (2, 25), 0.03, 0.4),
    Kind("airplane", airplane, 0.18, (1, 6), 0, 0.25),
    Kind("helicopter", helicopter, 0.18, (0.5, 6), 0.2, 0.18),
]
