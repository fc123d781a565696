"""How the camera pans, tilts and shakes, from the detail that moves together across the picture."""

import math

import cv2
import numpy as np

from dronesift.boxes import Array
from dronesift.common.kernels import kernel
from dronesift.video.frame import Frame
from dronesift.video.pixels import shrunk
from dronesift.video.window import STILL_CAMERA, Offset

WORKING_PX = 480  # pictures are shrunk by a whole factor, to about this size
GRID = 8, 6  # one landmark from each cell, so that no single object can outvote the scene
PATCH = 12  # round a landmark, in shrunk pixels
MIN_CORNER = 1.5  # squared grey levels a shrunk pixel, along the weaker direction
MIN_VOTES = 6
MIN_SPREAD = 0.35  # of the picture's width, between the voters. One lorry is narrower
STILL, AGREEMENT = 0.1, 0.4  # shrunk pixels
# Cloud and snow can fill most of a fixed camera's picture, so a vote for no motion weighs more.
STILL_WEIGHT = 1.5
RENEW_S, RETRY_S = 3.0, 0.5  # between choices of landmarks, and where there were too few


class CameraMotion:
    """Takes a run of frames of one size. Zoom and roll are not followed.

    A blank sky has no landmark, so the camera is then taken to be still.
    """

    def __init__(self, offset: Offset = STILL_CAMERA) -> None:
        self.offset = offset
        self._small: Array = np.zeros(0)  # the frame that the landmarks are from, shrunk
        self._renewed_s = -math.inf
        self._landmarks = np.zeros((0, 2), np.int64)  # corners of their patches, in shrunk pixels
        self._specks = np.zeros(0, bool)
        self._patches = np.zeros((0, PATCH, PATCH), np.float32)

    def update(self, frame: Frame) -> Offset:
        luma, small = frame.pixels.luma, None
        shrink = math.ceil(max(luma.shape) / WORKING_PX)
        patches = _patches(luma, self._landmarks, shrink)
        # Most cameras are fixed. Seeing that takes a few thousand pixels, and no more is read.
        votes = len(patches) >= MIN_VOTES
        if votes and 2 * _still(self._patches, patches) < len(patches):
            small = shrunk(luma, shrink)
            x, y = (
                _common_motion(self._small, small, self._landmarks + PATCH / 2, self._specks)
                * shrink
            ).tolist()
            self.offset = round(self.offset[0] - x, 2), round(self.offset[1] - y, 2)
        # While it is still the comparison is with an older frame, so that a slow drift adds up.
        if small is not None or frame.time_s - self._renewed_s >= (RENEW_S if votes else RETRY_S):
            self._small = shrunk(luma, shrink) if small is None else small
            (self._landmarks, self._specks), self._renewed_s = _landmarks(self._small), frame.time_s
            self._patches = _patches(luma, self._landmarks, shrink)
        return self.offset


def _landmarks(small: Array) -> tuple[Array, Array]:
    """The best corner of each cell that has one, and whether it is only a speck."""
    height, width = ((side - PATCH) // n for side, n in zip(small.shape, GRID[::-1], strict=True))
    if min(height, width) < 1:
        return np.zeros((0, 2), np.int64), np.zeros(0, bool)

    def by_cell(picture: Array) -> Array:
        # OpenCV scales gradients to a range of 1, and its Sobel filter doubles them.
        strength = cv2.cornerMinEigenVal(picture, PATCH - 3)[PATCH // 2 :, PATCH // 2 :]
        cells = strength[: GRID[1] * height, : GRID[0] * width] * (255 / 2) ** 2
        return (
            cells.reshape(GRID[1], height, GRID[0], width).swapaxes(1, 2).reshape(*GRID[::-1], -1)
        )

    cells = by_cell(cv2.medianBlur(small, 5))
    specks = cells.max(2) < MIN_CORNER
    if (~specks).sum() < 2 * MIN_VOTES:
        cells[specks] = by_cell(small)[specks]
    rows, columns = np.nonzero(cells.max(2) >= MIN_CORNER)
    y, x = np.divmod(cells.argmax(2)[rows, columns], width)
    return np.column_stack([columns * width + x, rows * height + y]), specks[rows, columns]


def _common_motion(before: Array, after: Array, points: Array, specks: Array) -> Array:
    start = points.astype(np.float32)
    end, found, _ = cv2.calcOpticalFlowPyrLK(
        before, after, start, None, winSize=(PATCH + 1, PATCH + 1), maxLevel=4
    )
    # Grit on a road can tell of a slow drift. A speck that moves faster is snow.
    kept = (found[:, 0] == 1) & ~(specks & (np.hypot(*(end - start).T) > AGREEMENT))
    moves = (end - start)[kept].astype(float)
    if len(moves) < MIN_VOTES:
        return np.zeros(2)
    lengths = np.hypot(*moves.T)
    # A lens bends a long move, so those need agree less closely.
    agree = np.linalg.norm(moves[:, None] - moves, axis=2) <= AGREEMENT + 0.03 * lengths[:, None]
    voters = agree[agree.sum(1).argmax()]
    motion = np.median(moves[voters], axis=0)
    is_still = lengths < np.minimum(np.hypot(*(moves - motion).T), AGREEMENT)
    voters, still = voters & ~is_still, is_still.sum()
    # Burnt-in text stays while all else moves as one. Snow does not move as one.
    share = 2 / 3 if still >= MIN_VOTES / 2 else 1 / 4
    needed = max(MIN_VOTES, share * (len(moves) - still), STILL_WEIGHT * still)
    agreed = (
        voters.sum() >= needed and np.ptp(points[kept][voters, 0]) >= MIN_SPREAD * before.shape[1]
    )
    return motion if agreed and np.hypot(*motion) >= STILL else np.zeros(2)


@kernel
def _patches(luma: Array, corners: Array, shrink: int) -> Array:
    patches = np.zeros((len(corners), PATCH, PATCH), np.float32)
    columns = np.zeros(PATCH * shrink, np.uint16)  # sums, down one row of a patch
    for n, (left, top) in enumerate(corners):
        for y in range(PATCH * shrink):
            line = luma[top * shrink + y, left * shrink :]
            for x in range(len(columns)):
                columns[x] += line[x]
            if (y + 1) % shrink == 0:
                for x in range(PATCH):
                    for i in range(shrink):
                        patches[n, y // shrink, x] += columns[x * shrink + i]
                columns[:] = 0
    return patches


@kernel
def _still(before: Array, after: Array) -> int:
    """How many patches have not moved, by one step of Lucas-Kanade."""
    still = 0
    for a, b in zip(before, after):  # noqa: B905 (numba takes no `strict`)
        xx = xy = yy = xt = yt = 0.0
        brighter = b.mean() - a.mean()
        for y in range(1, PATCH - 1):
            for x in range(1, PATCH - 1):
                gx, gy = (a[y, x + 1] - a[y, x - 1]) / 2, (a[y + 1, x] - a[y - 1, x]) / 2
                gt = b[y, x] - a[y, x] - brighter
                xx, xy, yy = xx + gx * gx, xy + gx * gy, yy + gy * gy
                xt, yt = xt + gx * gt, yt + gy * gt
        still += np.hypot(xy * yt - yy * xt, xy * xt - xx * yt) < STILL * (xx * yy - xy * xy)
    return still
