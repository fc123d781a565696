"""A clutter map: the places of grit, lamps and lettering, which need no track of their own."""

from collections.abc import Sequence

import numpy as np

from dronesift.boxes import Array
from dronesift.tracking.track import Track

MEMORY_S = 40.0  # unless it is seen again
SAME_PLACE, MIN_SAME_PX = 0.25, 3  # object sizes
SIZE_RATIO, STRENGTH_RATIO = 1.6, 0.5  # within which two marks are alike
MAX_MARKS = 2000


class ClutterMap:
    def __init__(self) -> None:
        self._rows = _as_rows([])

    def __len__(self) -> int:
        return len(self._rows)

    def add(self, marks: Sequence[Track]) -> None:
        fresh = self._rows[marks[0].last.time_s - self._rows[:, -1] < MEMORY_S]
        self._rows = np.vstack([fresh, _as_rows(marks)])[-MAX_MARKS:]

    def holds(self, places: Array, time_s: float) -> Array:
        """For each of (n, 2). A mark that is there has been seen again."""
        x, y, size, _, seen_s = self._rows.T
        reach = np.maximum(SAME_PLACE * size, MIN_SAME_PX)
        on = (abs(places[:, :1] - x) <= reach) & (abs(places[:, 1:] - y) <= reach)
        on &= time_s - seen_s < MEMORY_S
        seen_s[on.any(0)] = time_s
        return on.any(1)

    def neighbours(self, tracks: Sequence[Track], unmapped: Sequence[Track], near: float) -> Array:
        """How many marks like each track there are within `near` of its sizes."""
        x, y, size, strength, _ = np.vstack([self._rows, _as_rows(unmapped)]).T
        own_x, own_y, own_size, own_strength, _ = _as_rows(tracks).T[..., None]
        away = np.hypot(x - own_x, y - own_y) / own_size
        alike = (size < SIZE_RATIO * own_size) & (own_size < SIZE_RATIO * size)
        return (
            (away > 1) & (away < near) & alike & (strength > STRENGTH_RATIO * own_strength)
        ).sum(1)


def _as_rows(tracks: Sequence[Track]) -> Array:
    rows = [(t.last.x, t.last.y, t.size, t.strength, t.last.time_s) for t in tracks]
    return np.array(rows).reshape(-1, 5)
