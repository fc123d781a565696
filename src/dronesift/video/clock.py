"""A time that starts at 0 and always rises, from stamps that promise neither."""

from collections import deque
from statistics import median_low

TICK_S = 1e-4


class Clock:
    def __init__(self, period: float) -> None:
        self.now = 0.0
        self._period = period
        self._origin: float | None = None
        self._recent = deque([period], maxlen=15)
        self.step = period  # between frames, lately. A gap does not change it; a new rate does

    def resume(self, stamp: float, now: float) -> None:
        """The next frame has that stamp, and is at that time."""
        self._origin, self.now = stamp - now, now - self.step

    @property
    def stamp(self) -> float:
        """`now` on the file's own clock."""
        return (self._origin or 0) + self.now

    def advance(self, stamp: float | None) -> int:
        """Move on to the next frame. Returns how many frames would fit in the time skipped."""
        if self._origin is None:
            self._origin = stamp or 0.0
            return 0
        elapsed = self._period if stamp is None else stamp - self.stamp
        if -4 * self.step < elapsed <= 0:  # a repeated or misordered stamp; the next will be right
            self.now += TICK_S
            return 0
        if elapsed <= 0:  # the file's clock restarted
            self._origin += elapsed - self.step
            elapsed = self.step
        self.now += elapsed
        skipped = max(round(elapsed / self.step) - 1, 0)
        self._recent.append(elapsed)
        self.step = median_low(self._recent)
        return skipped
