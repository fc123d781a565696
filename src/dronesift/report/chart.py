"""A line chart's geometry. `pages/models.html` draws it as SVG."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dronesift.boxes import Array


@dataclass(frozen=True)
class Chart:
    """Places run from 0 to 1, from the bottom left."""

    title: str
    x_title: str
    y_title: str
    x_ticks: dict[str, float]
    y_ticks: dict[str, float]
    lines: dict[str, Array]  # (points, 2)


def line_chart(title: str, axes: Mapping[str, str], curves: Mapping[str, pd.DataFrame]) -> Chart:
    """`axes` maps the columns for x and y to their titles. Both start at zero."""
    points = {name: curve[list(axes)].dropna().to_numpy(float) for name, curve in curves.items()}
    x_ticks, y_ticks = map(_ticks, np.vstack(list(points.values())).max(axis=0, initial=0))
    x_title, y_title = axes.values()
    return Chart(
        title,
        x_title,
        y_title,
        {f"{tick:g}": tick / x_ticks[-1] for tick in x_ticks},
        {f"{tick:g}": tick / y_ticks[-1] for tick in y_ticks},
        {name: line / (x_ticks[-1], y_ticks[-1]) for name, line in points.items()},
    )


def _ticks(highest: float) -> list[float]:
    highest = highest or 1
    power = 10 ** math.floor(math.log10(highest / 5))
    step = next(power * n for n in (1, 2, 5, 10) if 5 * power * n >= highest)
    return [step * n for n in range(math.ceil(highest / step - 1e-9) + 1)]
