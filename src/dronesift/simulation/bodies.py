"""Rigid and flapping things, built of ellipsoids, and how a far camera sees them.

A body's axes are forward, left and up. Its size is arbitrary: it is scaled when it is drawn.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from dronesift.boxes import Array
from dronesift.common.kernels import kernel

# A part is a row: its centre, its three semi-axes, and then these.
OPACITY, SHADE, HEAT, SQUARE, LIGHT = range(12, 17)
FINE_PX = 40  # a body is sampled at least this many times across, so that thin parts show

Vector = Sequence[float]
Part = list[float]
Body = Callable[[float], Array]  # its parts at a time, in seconds


def blob(
    centre: Vector,
    radii: Vector,
    shade: float = 1,
    heat: float = 0.5,
    opacity: float = 1,
    square: bool = False,
) -> Part:
    """`shade` multiplies the body's colour. `heat` is 1 for a motor, and 0 for the air."""
    x, y, z = radii
    return [*centre, x, 0, 0, 0, y, 0, 0, 0, z, opacity, shade, heat, square, 0]


def rod(start: Vector, end: Vector, radius: float, shade: float = 1, heat: float = 0.3) -> Part:
    return blade(start, end, radius, radius, shade, heat)


def blade(
    start: Vector,
    end: Vector,
    chord: float,
    thickness: float,
    shade: float = 1,
    heat: float = 0.3,
    opacity: float = 1,
) -> Part:
    """A wing or a fin: `chord` is its radius along the body, and `thickness` the other."""
    x, y, z = ((b - a) / 2 for a, b in zip(start, end, strict=True))
    centre = start[0] + x, start[1] + y, start[2] + z
    across = math.hypot(y, z)
    others: Vector
    if across < 0.3 * abs(x):  # it lies along the body itself
        others = 0, chord, 0, 0, 0, thickness
    else:
        others = chord, 0, 0, 0, -z / across * thickness, y / across * thickness
    return [*centre, x, y, z, *others, opacity, shade, heat, False, 0]


def lamp(centre: Vector, hue: float) -> Part:
    """Seen only at night. Its hue is 1 for red, 2 for green and 3 for white."""
    return [*blob(centre, (0, 0, 0), opacity=0)[:LIGHT], hue]


def rigid(parts: list[Part]) -> Body:
    array = np.array(parts, float)
    return lambda time_s: array


def view(heading: float, pitch: float, roll: float, elevation: float) -> Array:
    """From a body's axes to the picture's right, down and away. Elevation is seen from below."""

    def turn(angle: float, first: int, second: int) -> Array:
        matrix, cosine, sine = np.eye(3), math.cos(angle), math.sin(angle)
        matrix[first, first] = matrix[second, second] = cosine
        matrix[first, second], matrix[second, first] = -sine, sine
        return matrix

    up, away = math.sin(elevation), math.cos(elevation)
    camera = np.array([[1, 0, 0], [0, up, -away], [0, away, up]])
    return camera @ turn(heading, 0, 1) @ turn(pitch, 0, 2) @ turn(roll, 1, 2)


@kernel
def extent(parts: Array, transform: Array) -> Array:
    """Left, top, right and bottom of the solid parts, from the body's origin."""
    edges = np.array([np.inf, np.inf, -np.inf, -np.inf])
    for part in parts:
        if part[OPACITY] > 0.5:
            x, y, _, xx, _, yy = _ellipse(part, transform)
            edges[0], edges[2] = min(edges[0], x - xx**0.5), max(edges[2], x + xx**0.5)
            edges[1], edges[3] = min(edges[1], y - yy**0.5), max(edges[3], y + yy**0.5)
    return edges


@kernel
def _ellipse(part: Array, transform: Array) -> tuple[float, float, float, float, float, float]:
    """A part in the picture: its centre, its depth, and its second moments xx, xy and yy."""
    seen = np.zeros((4, 3))
    for vector in range(4):
        for axis in range(3):
            for n in range(3):
                seen[vector, axis] += transform[axis, n] * part[3 * vector + n]
    xx = xy = yy = 0.0
    for x, y, _ in seen[1:]:
        xx, xy, yy = xx + x * x, xy + x * y, yy + y * y
    return seen[0, 0], seen[0, 1], seen[0, 2], xx, xy, yy


@kernel
def paint(
    picture: Array, parts: Array, colours: Array, transform: Array, x: float, y: float, sun: float
) -> None:
    """Lay a body over float32 (h, w, 3), with its origin at x, y. `colours` has a row a part."""
    edges = extent(parts, transform)
    span = max(edges[2] - edges[0], edges[3] - edges[1], 1.0)
    fine = min(max(round(FINE_PX / span), 1), 8)
    pad = 0.35 * span + 1  # rotor discs overhang
    left, right = (
        max(int(x + edges[0] - pad), 0),
        min(int(x + edges[2] + pad) + 1, picture.shape[1]),
    )
    top, bottom = max(int(y + edges[1] - pad), 0), min(int(y + edges[3] + pad) + 1, len(picture))
    if left >= right or top >= bottom:
        return
    layer = np.zeros(((bottom - top) * fine, (right - left) * fine, 4), np.float32)  # premultiplied
    ellipses = [_ellipse(part, transform) for part in parts]
    for n in np.argsort(np.array([-ellipse[2] for ellipse in ellipses])):
        centre_x, centre_y, _, xx, xy, yy = ellipses[n]
        centre = (x + centre_x - left) * fine, (y + centre_y - top) * fine
        moments = xx * fine**2, xy * fine**2, yy * fine**2
        _paint_part(layer, centre, moments, colours[n], parts[n], sun)
    for row in range(bottom - top):
        for column in range(right - left):
            red = green = blue = cover = 0.0
            for v in range(row * fine, (row + 1) * fine):
                for u in range(column * fine, (column + 1) * fine):
                    red, green = red + layer[v, u, 0], green + layer[v, u, 1]
                    blue, cover = blue + layer[v, u, 2], cover + layer[v, u, 3]
            for channel, level in enumerate((red, green, blue)):
                behind = picture[top + row, left + column, channel]
                picture[top + row, left + column, channel] += (level - cover * behind) / fine**2


@kernel
def _paint_part(
    layer: Array,
    centre: tuple[float, float],
    moments: tuple[float, float, float],
    colour: Array,
    part: Array,
    sun: float,
) -> None:
    # What is thinner than a sample is widened, and made fainter to match.
    xx, xy, yy = moments[0] + 0.4, moments[1], moments[2] + 0.4
    determinant = xx * yy - xy * xy
    opacity = part[OPACITY] * np.sqrt(max(moments[0] * moments[2] - xy * xy, 0) / determinant)
    opacity = min(1.15 * opacity, part[OPACITY])
    if opacity <= 0:
        return
    angle = 0.5 * np.arctan2(2 * xy, xx - yy)
    cosine, sine, spread = np.cos(angle), np.sin(angle), np.hypot((xx - yy) / 2, xy)
    long, short = np.sqrt((xx + yy) / 2 + spread), np.sqrt((xx + yy) / 2 - spread)
    reach_x, reach_y = 1.3 * xx**0.5 + 1, 1.3 * yy**0.5 + 1
    for v in range(max(int(centre[1] - reach_y), 0), min(int(centre[1] + reach_y) + 1, len(layer))):
        for u in range(
            max(int(centre[0] - reach_x), 0), min(int(centre[0] + reach_x) + 1, layer.shape[1])
        ):
            dx, dy = u + 0.5 - centre[0], v + 0.5 - centre[1]
            a, b = ((dx * cosine + dy * sine) / long) ** 2, ((dy * cosine - dx * sine) / short) ** 2
            if (a**3 + b**3 if part[SQUARE] else a + b) < 1:
                lit = 1 - sun * dy / reach_y
                for channel in range(3):
                    layer[v, u, channel] += opacity * (colour[channel] * lit - layer[v, u, channel])
                layer[v, u, 3] += opacity * (1 - layer[v, u, 3])
