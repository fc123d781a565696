"""When the machine cannot keep up, it looks at fewer frames. Delay never builds up."""

import math

LATE_S, HOPELESS_S = 0.5, 2.0  # that a packet has waited
RATES = math.inf, 12, 8, 4  # frames a second that are looked at
SLOW_DOWN_S = 1.0  # between changes
# A hiccup is soon over, so the higher rate is soon tried again. Each failure doubles the wait.
FIRST_TRY_S, MAX_TRY_S = 2.0, 64.0


class Pace:
    def __init__(self) -> None:
        self._level, self._try_s = 0, FIRST_TRY_S
        self._changed_s = self._raised_s = self._late_at_s = self._looked_s = -math.inf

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
        elif time_s - max(self._late_at_s, self._changed_s) >= self._try_s:
            level = max(level - 1, 0)
        if level == self._level:
            return False
        if level < self._level:
            self._raised_s = time_s
        elif time_s - self._raised_s > MAX_TRY_S:
            self._try_s = FIRST_TRY_S
        elif self._raised_s == self._changed_s:
            self._try_s = min(2 * self._try_s, MAX_TRY_S)
        self._level, self._changed_s = level, time_s
        return True

    def wants(self, time_s: float) -> bool:
        if time_s - self._looked_s < 0.9 / self.rate:
            return False
        self._looked_s = time_s
        return True
