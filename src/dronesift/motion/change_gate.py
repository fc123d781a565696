"""sift's gate: where in the picture has something changed by more than is usual there?"""

from dataclasses import dataclass

import cv2
import numpy as np

from dronesift.boxes import Array
from dronesift.common.kernels import kernel

SHRINK = 2  # halving the picture averages sensor noise away, and keeps a target of 3 px
CELL = 8  # in halved pixels
EVERY = 2  # frames. Nothing crosses a region in that time, and reading the pixels is the main cost
BACKGROUND_RATE = 40  # in 256ths, at each comparison
NOISE_RATE = 0.06
TEXTURED = 24  # grey levels within a cell
MIN_TEXTURED_CELLS = 12
LIGHT_JUMP = 6  # grey levels, over most of the picture
OPERATIONS_PER_PIXEL = 5 / EVERY  # about one to halve, and sixteen on the quarter that is left


@dataclass(frozen=True)
class Change:
    points: Array  # (n, 2): the changed cells' centres, in source pixels, strongest first
    disturbed: bool  # the camera moved or the light jumped, so the points are not the whole story


class ChangeGate:
    """A running-mean background, and for each cell a running mean of how far it strays from it.

    Trees and burnt-in clocks stray all the time, which raises only their own cells' limits.
    """

    def __init__(self, min_change: float, noise_factor: float) -> None:
        self.min_change, self.noise_factor = min_change, noise_factor
        self._frames = 0
        self._change = Change(np.zeros((0, 2)), False)
        self._background: Array = np.zeros(0)  # both are sized by the first frame
        self._noise: Array = np.zeros(0)

    def update(self, luma: Array) -> Change:
        if self._frames % EVERY == 0:
            self._change = self._measure(luma, self._frames // EVERY)
        self._frames += 1
        return self._change

    def _measure(self, luma: Array, comparisons: int) -> Change:
        size = [max(side // SHRINK, 1) for side in luma.shape[::-1]]
        even = luma[: size[1] * SHRINK, : size[0] * SHRINK]
        small = cv2.resize(even, size, interpolation=cv2.INTER_AREA)
        if not comparisons:
            self._background = small.astype(np.uint16) << 8
            self._noise = np.zeros([-(-side // CELL) for side in small.shape], np.float32)
        change, texture, brighter = _compare(small, self._background)
        jumped = abs(brighter) > LIGHT_JUMP
        if jumped:
            self._background = small.astype(np.uint16) << 8
        noise_rate = 0.0 if jumped else max(NOISE_RATE, 1 / (comparisons + 3))
        cells, moved = _judge(
            change, texture, self._noise, noise_rate, self.min_change, self.noise_factor
        )
        return Change((cells + 0.5) * (CELL * SHRINK), moved or jumped)


@kernel
def _compare(small: Array, background: Array) -> tuple[Array, Array, float]:
    """Each cell's largest change and its contrast, and how much brighter the picture has become.

    The same pass moves `background`, which is in 256ths of a grey level, towards the picture.
    """
    height, width = small.shape
    down, across = -(-height // CELL), -(-width // CELL)
    change, texture = np.empty((2, down, across), np.uint8)
    extremes = np.zeros((3, across * CELL), np.uint8)  # by column, over one row of cells
    largest, lightest, darkest = extremes[0], extremes[1], extremes[2]  # the last is negated
    brighter = 0
    for row in range(down):
        extremes[:] = 0
        for y in range(row * CELL, min((row + 1) * CELL, height)):
            now, mean, in_row = small[y], background[y], np.int32(0)
            for x in range(width):
                usual = np.uint8(np.uint16(mean[x] + 128) >> 8)
                step = np.int16(np.int16(now[x]) - np.int16(usual))
                mean[x] += step * BACKGROUND_RATE
                in_row = np.int32(in_row + step)
                largest[x] = max(largest[x], np.uint8(abs(step)))
                lightest[x] = max(lightest[x], usual)
                darkest[x] = max(darkest[x], np.uint8(~usual))
            brighter += int(in_row)
        for column in range(across):
            change[row, column] = _cell_maximum(largest, column)
            texture[row, column] = _cell_maximum(lightest, column) - np.uint8(
                ~_cell_maximum(darkest, column)
            )
    return change, texture, brighter / small.size


@kernel
def _cell_maximum(values: Array, cell: int) -> np.uint8:
    most = np.uint8(0)
    for x in range(CELL):
        most = max(most, values[np.uint64(cell * CELL + x)])
    return most


@kernel
def _judge(
    change: Array, texture: Array, noise: Array, rate: float, min_change: float, factor: float
) -> tuple[Array, bool]:
    """The column and row of each cell past its limit, and whether the camera moved."""
    # The median. A keyframe or a flicker stirs every cell at once.
    typical = np.searchsorted(np.cumsum(np.bincount(change.ravel())), change.size / 2)
    opened, textured, shifted = [], 0, 0
    for row in range(change.shape[0]):
        for column in range(change.shape[1]):
            here, contrast = change[row, column], texture[row, column]
            limit = min_change + factor * max(noise[row, column], typical)
            if here > limit:
                opened.append((-here / limit, column, row))
            # Capped, so that a drone passing through does not deafen the cell behind it.
            noise[row, column] += rate * (min(here, 2 * limit) - noise[row, column])
            textured += contrast > TEXTURED
            shifted += (contrast > TEXTURED) & (here > 0.4 * contrast)
    cells = np.empty((len(opened), 2))
    for n, (_, column, row) in enumerate(sorted(opened)):
        cells[n] = column, row
    return cells, textured >= MIN_TEXTURED_CELLS and 2 * shifted > textured
