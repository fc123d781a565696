"""sift's input features, in one pass. `network.MotionStem` says what they are, and why."""

import numpy as np

from dronesift.boxes import Array
from dronesift.common.kernels import kernel

SURROUND_PX = 8  # local contrast is a pixel against its surroundings at about this scale
KNEE = 6.0  # grey levels. Below, differences pass in full; above, they grow as a square root


@kernel
def motion_features(windows: Array) -> Array:
    """uint8 (n, frames, 3, h, w), of whole surrounds, gives float32 (n, 3 + frames, h, w)."""
    count, frames, _, height, width = windows.shape
    features = np.empty((count, 3 + frames, height, width), np.float32)
    now, middle = np.empty((height, width), np.float32), frames // 2
    for n in range(count):
        _grey(windows[n, middle], now)
        colour, planes = features[n, :3].ravel(), windows[n, middle].ravel()
        for i in range(len(colour)):
            colour[i] = planes[i] * np.float32(1 / 128) - np.float32(1)
        for frame in range(frames):
            if frame == middle:
                _surround(now, features[n, 3 + frame])
            else:
                _grey(windows[n, frame], features[n, 3 + frame])
            _soften(features[n, 3 + frame].ravel(), now.ravel())
    return features


@kernel
def _grey(rgb: Array, out: Array) -> None:
    red, green, blue, grey = rgb[0].ravel(), rgb[1].ravel(), rgb[2].ravel(), out.ravel()
    for i in range(len(grey)):
        grey[i] = np.int32(red[i] + green[i] + blue[i]) * np.float32(1 / (3 * KNEE))


@kernel
def _soften(other: Array, now: Array) -> None:
    for i in range(len(now)):
        change = other[i] - now[i]
        other[i] = change / np.sqrt(abs(change) + np.float32(1))


@kernel
def _surround(grey: Array, out: Array) -> None:
    """Means of blocks, enlarged again bilinearly: along each row of blocks, and then between."""
    height, width = grey.shape
    rows, columns = height // SURROUND_PX, width // SURROUND_PX
    wide = np.empty((rows, width), np.float32)
    for row in range(rows):
        means = np.zeros(columns, np.float32)
        for y in range(row * SURROUND_PX, (row + 1) * SURROUND_PX):
            for column in range(columns):
                means[column] += grey[y, column * SURROUND_PX : (column + 1) * SURROUND_PX].sum()
        for x in range(width):
            left, right, share = _between(x, columns)
            wide[row, x] = (means[left] + share * (means[right] - means[left])) / SURROUND_PX**2
    for y in range(height):
        top, bottom, share = _between(y, rows)
        above, below, line = wide[top], wide[bottom], out[y]
        for x in range(width):
            line[x] = above[x] + share * (below[x] - above[x])


@kernel
def _between(pixel: int, blocks: int) -> tuple[int, int, np.float32]:
    place = max((pixel + 0.5) / SURROUND_PX - 0.5, 0)
    return int(place), min(int(place) + 1, blocks - 1), np.float32(place - int(place))
