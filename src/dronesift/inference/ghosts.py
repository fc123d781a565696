"""A detector that compares frames also answers where a fast object was, or will be."""

import numpy as np

from dronesift.boxes import Array
from dronesift.common.kernels import kernel
from dronesift.detections import Detections
from dronesift.video.window import Window, camera_shifts

MIN_CONTRAST = 0.5  # of a box in its own frame, as a share of the most that another frame has there


def without_ghosts(found: Detections, window: Window) -> Detections:
    if not found or len(window.frames) == 1:
        return found
    shifts = camera_shifts(window.camera)
    contrasts = [
        _contrasts(frame.pixels.luma, found.boxes, *shift)
        for frame, shift in zip(window.frames, shifts, strict=True)
    ]
    real = contrasts[len(contrasts) // 2] >= MIN_CONTRAST * np.maximum.reduce(contrasts)
    return found if real.all() else found[real]


@kernel
def _contrasts(luma: Array, boxes: Array, shift_x: int, shift_y: int) -> Array:
    """The standard deviation within each box, and never under a grey level."""
    contrasts = np.ones(len(boxes))
    for n, (x, y, width, height) in enumerate(boxes):
        left, top = max(int(x) + shift_x, 0), max(int(y) + shift_y, 0)
        right, bottom = max(int(x + width) + shift_x + 1, 0), max(int(y + height) + shift_y + 1, 0)
        inside, total, squares = luma[top:bottom, left:right], 0, 0
        for line in inside:
            for level in line:
                total, squares = total + int(level), squares + int(level) ** 2
        if inside.size:
            contrasts[n] = np.sqrt(1 + squares / inside.size - (total / inside.size) ** 2)
    return contrasts
