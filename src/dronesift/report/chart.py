"""A line chart's geometry. `pages/charts.html` draws it as SVG."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from dronesift.boxes import Array

ZERO, FIRST_POWER = 0.05, 0.22  # their places on a log axis, which has no room of its own for 0


class Axis(NamedTuple):
    """Places run from 0 to 1."""

    column: str
    title: str
    ticks: dict[str, float]
    place: Callable[[Array], Array]


@dataclass(frozen=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    lines: dict[str, Array]  # (points, 2), from the bottom left
    marks: dict[str, Array]  # those of the points that are `chosen`


def line_chart(title: str, x: Axis, y: Axis, curves: Mapping[str, pd.DataFrame]) -> Chart:
    def placed(curve: pd.DataFrame) -> Array:
        values = curve[[x.column, y.column]].dropna().to_numpy(float)
        return np.column_stack([x.place(values[:, 0]), y.place(values[:, 1])])

    lines = {name: placed(curve) for name, curve in curves.items()}
    marks = {name: placed(c[c["chosen"]]) for name, c in curves.items() if "chosen" in c}
    return Chart(title, x, y, lines, marks)


def share_axis(column: str, title: str) -> Axis:
    return Axis(column, title, {f"{n}%": n / 100 for n in range(0, 101, 25)}, np.asarray)


def count_axis(column: str, title: str, table: pd.DataFrame) -> Axis:
    step = math.ceil(max(table[column].max(), 1) / 4)
    return Axis(column, title, {f"{n * step}": n / 4 for n in range(5)}, lambda v: v / (4 * step))


def log_axis(column: str, title: str, curves: Mapping[str, pd.DataFrame]) -> Axis:
    values = [value for curve in curves.values() for value in curve[column].dropna() if value > 0]
    low = math.floor(math.log10(min(values, default=1)))
    high = max(math.ceil(math.log10(max(values, default=1))), low + 1)

    def place(values: Array) -> Array:
        powers = np.log10(np.maximum(values, 10.0**low))
        return np.where(values > 0, np.interp(powers, (low, high), (FIRST_POWER, 1)), ZERO)

    ticks = np.array([0, *10.0 ** np.arange(low, high + 1)])
    return Axis(column, title, dict(zip(map(_short, ticks), place(ticks), strict=True)), place)


def _short(number: float) -> str:
    return f"{number / 1000:g}k" if number >= 1000 else f"{number:g}"
