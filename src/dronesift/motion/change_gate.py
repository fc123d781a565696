"""sift's gate: where in the picture has something changed by more than is usual there?"""

from dataclasses import dataclass

import cv2
import numpy as np

from dronesift.boxes import Array

SHRINK = 2  # halving the picture averages sensor noise away, and keeps a target of 3 px
CELL = 8  # in halved pixels
BACKGROUND_RATE = 0.08  # a frame
NOISE_RATE = 0.03
TEXTURED = 24  # grey levels within a cell
MIN_TEXTURED_CELLS = 12
LIGHT_JUMP = 6  # grey levels, over most of the picture
OPERATIONS_PER_PIXEL = 5  # about one to halve, and sixteen on each of the quarter that is left


@dataclass(frozen=True)
class Change:
    points: (
        Array  # (n, 2): the centres of the cells that changed, in source pixels, strongest first
    )
    disturbed: bool  # the camera moved or the light jumped, so the points are not the whole story


class ChangeGate:
    """A running-mean background, and for each cell a running mean of how far it strays from it.

    Trees and burnt-in clocks stray all the time, which raises only their own cells' limits.
    """

    def __init__(self, min_change: float, noise_factor: float) -> None:
        self.min_change, self.noise_factor = min_change, noise_factor
        self._frames = 0
        self._background: Array = np.zeros(0)  # both are sized by the first frame
        self._noise: Array = np.zeros(0)

    def update(self, luma: Array) -> Change:
        size = [max(side // SHRINK, 1) for side in luma.shape[::-1]]
        even = luma[: size[1] * SHRINK, : size[0] * SHRINK]
        small = cv2.resize(even, size, interpolation=cv2.INTER_AREA)
        self._frames += 1
        if self._frames == 1:
            self._background = small.astype(np.float32)
            self._noise = np.zeros(_cell_maxima(small).shape, np.float32)
        background = cv2.convertScaleAbs(self._background)
        change = _cell_maxima(cv2.absdiff(small, background)).astype(np.float32)
        texture = _cell_maxima(background) - (255 - _cell_maxima(255 - background))

        typical = float(np.median(change))  # a keyframe or a flicker stirs every cell at once
        limit = self.min_change + self.noise_factor * np.maximum(self._noise, typical)
        rows, columns = np.nonzero(change > limit)
        order = np.argsort(-(change / limit)[rows, columns], kind="stable")
        points = (np.column_stack([columns, rows])[order] + 0.5) * CELL * SHRINK

        textured = texture > TEXTURED
        moved = (
            textured.sum() >= MIN_TEXTURED_CELLS
            and np.median(change[textured] / texture[textured]) > 0.4
        )
        jumped = abs(cv2.mean(small)[0] - cv2.mean(background)[0]) > LIGHT_JUMP
        cv2.accumulateWeighted(small, self._background, 1 if jumped else BACKGROUND_RATE)
        if not jumped:
            # Capped, so that a drone passing through does not deafen the cell behind it.
            rate = max(NOISE_RATE, 1 / (self._frames + 4))
            self._noise += rate * (np.minimum(change, 2 * limit) - self._noise)
        return Change(points, bool(moved or jumped))


def _cell_maxima(picture: Array) -> Array:
    rows = cv2.dilate(picture, np.ones((CELL, 1), np.uint8), anchor=(0, 0))[::CELL]
    return cv2.dilate(rows, np.ones((1, CELL), np.uint8), anchor=(0, 0))[:, ::CELL]
