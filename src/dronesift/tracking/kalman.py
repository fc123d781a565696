"""A constant-velocity Kalman filter for a point, stepped by timestamps."""

import math


class KalmanFilter:
    """Both axes have the same noise, so they share one 2x2 covariance of position and speed."""

    __slots__ = (
        "_covariance",
        "_position_variance",
        "_speed_variance",
        "time_s",
        "vx",
        "vy",
        "x",
        "y",
    )

    def __init__(self, time_s: float, x: float, y: float, noise: float, speed: float) -> None:
        """`noise` and `speed` are standard deviations: of this position, and of a first speed."""
        self.time_s, self.x, self.y = time_s, x, y
        self.vx = self.vy = 0.0
        self._position_variance, self._covariance, self._speed_variance = noise**2, 0.0, speed**2

    @property
    def speed(self) -> float:
        return math.hypot(self.vx, self.vy)

    def predict(self, time_s: float, wander: float) -> tuple[float, float, float]:
        """x, y and their variance. In a second, the speed's variance grows by `wander`."""
        dt = time_s - self.time_s
        growth = dt * (2 * self._covariance + dt * (self._speed_variance + dt * wander / 3))
        return self.x + self.vx * dt, self.y + self.vy * dt, self._position_variance + growth

    def update(self, time_s: float, x: float, y: float, noise: float, wander: float) -> None:
        dt = time_s - self.time_s
        expected_x, expected_y, variance = self.predict(time_s, wander)
        covariance = self._covariance + dt * (self._speed_variance + dt * wander / 2)
        position_gain, speed_gain = (v / (variance + noise**2) for v in (variance, covariance))
        dx, dy = x - expected_x, y - expected_y
        self.time_s = time_s
        self.x, self.y = expected_x + position_gain * dx, expected_y + position_gain * dy
        self.vx, self.vy = self.vx + speed_gain * dx, self.vy + speed_gain * dy
        self._position_variance = (1 - position_gain) * variance
        self._covariance = (1 - position_gain) * covariance
        self._speed_variance += dt * wander - speed_gain * covariance
