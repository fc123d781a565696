"""When the machine cannot keep up, it looks at fewer frames. Delay never builds up."""

import math

LATE_S, HOPELESS_S = 0.5, 2.0  # that a packet has waited
RATES = math.inf, 12, 8, 4  # frames a second that are looked at
SLOW_DOWN_S, SPEED_UP_S = 1.0, 30.0  # between changes


class Pace:
    def __init__(self) -> None:
        self._level = 0
        self._changed_s = self._late_at_s = self._looked_s = -math.inf

    @property
    def rate(self) -> float:
        return RATES[self._level]

    def update(self, time_s: float, late_s: float) -> bool:
        """Returns whether the rate has changed."""
        level = self._level
        if late_s > LATE_S:
            self._late_at_s = time_s
            if time_s - self._changed_s >= SLOW_DOWN_S:
                level = min(level + 1, len(RATES) - 1)
        elif time_s - max(self._late_at_s, self._changed_s) >= SPEED_UP_S:
            level = max(level - 1, 0)
        if level == self._level:
            return False
        self._level, self._changed_s = level, time_s
        return True

    def wants(self, time_s: float) -> bool:
        if time_s - self._looked_s < 0.9 / self.rate:
            return False
        self._looked_s = time_s
        return True
