"""Pictures of 10 to 16 bits, as 8. A thermal camera's scene may fill a hundredth of its range."""

import numpy as np

from dronesift.boxes import Array

FULL = 2**16 - 1
HEADROOM = 2.5  # times the scene's range, so that a hot or cold target is not cut off
MAX_NOISE = 1.5  # grey levels, after stretching
GLIDE_S = 3.0
SAMPLE_PX = 160


class Stretch:
    """The window stays put while the scene fits it, since any move looks like motion everywhere."""

    def __init__(self) -> None:
        self._window: Array | None = None  # the levels that become 0 and 255
        self._exposed = self._gliding = False
        self._time_s = 0.0

    def window(self, sample: Array, time_s: float, bits: int = 16) -> Array:
        """`sample` is some of the picture's grey levels, scaled from `bits` to 16."""
        low, high = np.percentile(sample, [0.5, 99.5])
        steps = np.abs(np.diff(sample.astype(float), append=0))
        span = max(
            HEADROOM * (high - low),
            255 * max(float(np.median(steps)) / MAX_NOISE, 2 ** (16 - bits)),
        )
        wanted = (low + high) / 2 + np.array([-span, span]) / 2
        # Ordinary video of 10 or 12 bits has been exposed already, however plain its sky.
        self._exposed |= bits <= 12 and bool(np.ptp(sample) > FULL / 4)
        if self._exposed or span > FULL / 2:
            wanted = np.array([0.0, FULL])
        window = self._window
        if window is None or (
            min(high - window[0], window[1] - low) < 0
        ):  # nothing of it would show
            window = wanted
        width = window[1] - window[0]
        error = abs(wanted - window).max() / width
        cut_off = low < window[0] or high > window[1]
        self._gliding = cut_off or error > (0.05 if self._gliding else 0.3)
        if self._gliding:
            window = window + (wanted - window) * min((time_s - self._time_s) / GLIDE_S, 1)
        self._window, self._time_s = window, time_s
        return window

    def picture(self, rgb: Array, time_s: float) -> Array:
        """uint16 (h, w, 3) to uint8."""
        step = max(rgb.shape[1] // SAMPLE_PX, 1)
        return stretched(rgb, self.window(rgb[::step, ::step, 1], time_s))


def stretched(rgb: Array, window: Array) -> Array:
    levels = (np.arange(FULL + 1) - window[0]) * (255 / (window[1] - window[0]))
    return levels.round().clip(0, 255).astype(np.uint8)[rgb]
