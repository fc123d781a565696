"""sift's gate: where in the picture has something changed by more than is usual there?"""

import math
from dataclasses import dataclass

import numpy as np

from dronesift.boxes import Array
from dronesift.common.kernels import kernel
from dronesift.events.zones import is_hidden
from dronesift.models.sift.search_settings import SiftSearchSettings
from dronesift.video.frame import Frame
from dronesift.video.pixels import shrunk
from dronesift.video.window import STILL_CAMERA, Offset, overlap

SHRINK = 2  # halving the picture averages sensor noise away, and keeps a target of 3 px
CELL = 8  # in halved pixels
NOISE_RATE = 0.06  # at each comparison
TEXTURED = 24  # grey levels within a cell
MIN_TEXTURED_CELLS = 12
LIGHT_JUMP = 6  # grey levels, over most of the picture
DEAFENING = 40  # grey levels that a cell's usual change adds to its limit
LARGE = 32  # grey levels
MISALIGNMENT = 0.2  # the share of a cell's contrast that a moving camera may leave as change


@dataclass(frozen=True)
class Change:
    points: Array  # (n, 2): the changed cells' centres, in source pixels, strongest first
    drowned: Array  # and those of cells where a large change is nothing unusual, as in trees
    time_s: float = -math.inf
    disturbed: bool = False  # the view or the light jumped, so the points are not the whole story
    deafened: bool = False  # much of the picture is deaf, as in snow


class ChangeGate:
    """A running-mean background, and for each cell a running mean of how far it strays from it.

    Trees and burnt-in clocks stray all the time, which raises only their own cells' limits. The
    background moves with the camera.
    """

    def __init__(self, settings: SiftSearchSettings) -> None:
        self.settings = settings
        self._comparisons = 0
        self._compared_s = self._moved_s = -math.inf
        self._camera = STILL_CAMERA
        self._change = Change(*np.zeros((2, 0, 2)))
        self._background: Array = np.zeros(0)  # both are sized by the first frame
        self._noise: Array = np.zeros(0)
        self._corner = np.zeros(2, int)  # of the background in the scene, in halved pixels

    def update(
        self,
        frame: Frame,
        camera: Offset = STILL_CAMERA,
        hurry: bool = False,
        hidden: Array | None = None,
    ) -> Change:
        """Reading the pixels is the main cost, so between comparisons the last answer stands."""
        if hurry or frame.time_s - self._compared_s >= self.settings.compare_s:
            if camera != self._camera:
                self._camera, self._moved_s = camera, frame.time_s
            self._change = self._measure(frame, hidden)
            self._comparisons += 1
            self._compared_s = frame.time_s
        return self._change

    def _measure(self, frame: Frame, hidden: Array | None) -> Change:
        settings = self.settings
        # Cut so that the halved pixels stay on one grid of the scene.
        corner, odd = np.divmod(np.round(self._camera).astype(int), SHRINK)
        small = _halved(frame.pixels.luma, *odd)
        if not self._comparisons:
            self._background = small.astype(np.uint16) << 8
            self._noise = np.zeros([-(-side // CELL) for side in small.shape], np.float32)
        elif (shift := corner + odd - self._corner).any():
            self._background = _moved(self._background, shift, small)
        self._corner = corner + odd

        rate = 1 - math.exp((self._compared_s - frame.time_s) / settings.background_s)
        change, texture, brighter = _compare(small, self._background, min(round(256 * rate), 128))
        if hidden is not None:
            centres = (np.indices(change.shape)[::-1].reshape(2, -1).T + 0.5) * (CELL * SHRINK)
            ignored = is_hidden(centres, hidden).reshape(change.shape)
            change[ignored] = texture[ignored] = 0
        jumped = abs(brighter) > LIGHT_JUMP
        if jumped:
            self._background = small.astype(np.uint16) << 8
        noise_rate = 0.0 if jumped else max(NOISE_RATE, 1 / (self._comparisons + 3))
        slack = MISALIGNMENT * (frame.time_s - self._moved_s <= settings.background_s)
        limits = settings.min_change, settings.noise_factor, slack
        cells, drowned, shifted = _judge(change, texture, self._noise, noise_rate, *limits)
        deaf = np.count_nonzero(self._noise > DEAFENING / settings.noise_factor)
        points, drowned = ((each + 0.5) * (CELL * SHRINK) for each in (cells, drowned))
        return Change(
            points, drowned, frame.time_s, shifted or jumped, bool(deaf > change.size / 3)
        )


def _halved(luma: Array, left: int, top: int) -> Array:
    """The same size whether or not it leaves out the first column and row."""
    return (
        shrunk(luma[top : top - 1 or None, left : left - 1 or None], SHRINK)
        if min(luma.shape) > 1
        else luma
    )


def _moved(background: Array, shift: Array, small: Array) -> Array:
    """What has just come into view has no past, so it starts as it is."""
    moved, size = small.astype(np.uint16) << 8, (small.shape[1], len(small))
    (x, y, w, h), (to_x, to_y, _, _) = overlap((0, 0, *size), tuple(shift), size)
    moved[to_y : to_y + h, to_x : to_x + w] = background[y : y + h, x : x + w]
    return moved


@kernel
def _compare(small: Array, background: Array, rate: int) -> tuple[Array, Array, float]:
    """Each cell's largest change and its contrast, and how much brighter the picture has become.

    The same pass moves `background`, which is in 256ths of a grey level, `rate` 256ths of the way
    towards the picture.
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
                mean[x] += step * np.int16(rate)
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
    change: Array,
    texture: Array,
    noise: Array,
    rate: float,
    min_change: float,
    factor: float,
    slack: float,
) -> tuple[Array, Array, bool]:
    """The columns and rows of the cells past their limits, and of those that are drowned. And
    whether the whole view has shifted."""
    # The median. A keyframe or a flicker stirs every cell at once.
    typical = np.searchsorted(np.cumsum(np.bincount(change.ravel())), change.size / 2)
    opened, textured, shifted = [], 0, 0
    drowned, count = np.empty((change.size, 2)), 0
    for row in range(change.shape[0]):
        for column in range(change.shape[1]):
            here, contrast = change[row, column], texture[row, column]
            limit = min_change + max(factor * max(noise[row, column], typical), slack * contrast)
            if here > limit:
                opened.append((-here / limit, column, row))
            elif here > max(LARGE, min_change + slack * contrast):
                drowned[count], count = (column, row), count + 1
            # Capped, so that a drone passing through does not deafen the cell behind it.
            noise[row, column] += rate * (min(here, 2 * limit) - noise[row, column])
            textured += contrast > TEXTURED
            shifted += (contrast > TEXTURED) & (here > 0.4 * contrast)
    cells = np.empty((len(opened), 2))
    for n, (_, column, row) in enumerate(sorted(opened)):
        cells[n] = column, row
    return cells, drowned[:count], textured >= MIN_TEXTURED_CELLS and 2 * shifted > textured
