"""How the camera pans, tilts and shakes, from the detail that moves together across the picture."""

import math

import cv2
import numpy as np

from dronesift.boxes import Array
from dronesift.common.kernels import kernel
from dronesift.video.frame import Frame
from dronesift.video.window import STILL_CAMERA, Offset

WORKING_PX = 480  # pictures are shrunk by a whole factor, to about this size
GRID = 8, 6  # one landmark from each cell, so that no single object can outvote the scene
PATCH = 12  # round a landmark, in shrunk pixels
MIN_CORNER = 1.5  # squared grey levels a shrunk pixel, along the weaker direction
MIN_VOTES = 6
STILL, AGREEMENT = 0.1, 0.4  # shrunk pixels
# Cloud and snow can fill most of a fixed camera's picture, so a vote for no motion weighs more.
STILL_WEIGHT = 1.5
RENEW_S = 0.5


class CameraMotion:
    """Takes a run of frames of one size. Zoom and roll are not followed.

    A blank sky has no landmark, so the camera is then taken to be still.
    """

    def __init__(self, offset: Offset = STILL_CAMERA) -> None:
        self.offset = offset
        self._before: Array | None = None
        self._small: Array | None = None  # `_before`, shrunk, if that was needed
        self._renewed_s = -math.inf
        self._landmarks = np.zeros((0, 2), np.int64)  # corners of their patches, in shrunk pixels
        self._patches = np.zeros((0, PATCH, PATCH), np.float32)

    def update(self, frame: Frame) -> Offset:
        luma, small = frame.pixels.luma, None
        shrink = math.ceil(max(luma.shape) / WORKING_PX)
        patches = _patches(luma, self._landmarks, shrink)
        # Most cameras are fixed. Seeing that takes a few thousand pixels, and no more is read.
        votes = len(patches) >= MIN_VOTES
        if votes and self._before is not None and 2 * _still(self._patches, patches) < len(patches):
            before = _shrunk(self._before, shrink) if self._small is None else self._small
            small = _shrunk(luma, shrink)
            x, y = (_common_motion(before, small, self._landmarks + PATCH / 2) * shrink).tolist()
            self.offset = round(self.offset[0] - x, 2), round(self.offset[1] - y, 2)
        if small is not None or frame.time_s - self._renewed_s >= RENEW_S:
            small = _shrunk(luma, shrink) if small is None else small
            self._landmarks, self._renewed_s = _landmarks(small), frame.time_s
            patches = _patches(luma, self._landmarks, shrink)
        self._before, self._small, self._patches = luma, small, patches
        return self.offset


def _shrunk(luma: Array, shrink: int) -> Array:
    height, width = (max(side // shrink, 1) for side in luma.shape)
    whole = luma[: height * shrink, : width * shrink]
    return cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA)


def _landmarks(small: Array) -> Array:
    """The best corner of each cell that has one. The median filter removes specks."""
    margin = PATCH // 2
    height, width = ((side - PATCH) // n for side, n in zip(small.shape, GRID[::-1], strict=True))
    if min(height, width) < 1:
        return np.zeros((0, 2), np.int64)
    # OpenCV scales gradients to a range of 1, and its Sobel filter doubles them.
    strength = (
        cv2.cornerMinEigenVal(cv2.medianBlur(small, 5), PATCH - 3)[margin:, margin:]
        * (255 / 2) ** 2
    )
    cells: Array = strength[: GRID[1] * height, : GRID[0] * width].reshape(
        GRID[1], height, GRID[0], width
    )
    cells = cells.transpose(0, 2, 1, 3).reshape(GRID[1], GRID[0], -1)
    rows, columns = np.nonzero(cells.max(2) >= MIN_CORNER)
    y, x = np.divmod(cells.argmax(2)[rows, columns], width)
    return np.column_stack([columns * width + x, rows * height + y])


def _common_motion(before: Array, after: Array, points: Array) -> Array:
    start = points.astype(np.float32)
    end, found, _ = cv2.calcOpticalFlowPyrLK(
        before, after, start, None, winSize=(PATCH + 1, PATCH + 1), maxLevel=4
    )
    moves = (end - start)[found[:, 0] == 1].astype(float)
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
    return motion if voters.sum() >= needed and np.hypot(*motion) >= STILL else np.zeros(2)


@kernel
def _patches(luma: Array, corners: Array, shrink: int) -> Array:
    patches = np.zeros((len(corners), PATCH, PATCH), np.float32)
    for n, (left, top) in enumerate(corners):
        for y in range(PATCH * shrink):
            line, sums = luma[top * shrink + y, left * shrink :], patches[n, y // shrink]
            for x in range(PATCH):
                total = 0
                for i in range(shrink):
                    total += line[x * shrink + i]
                sums[x] += total
    return patches


@kernel
def _still(before: Array, after: Array) -> int:
    """How many patches have not moved, by one step of Lucas-Kanade."""
    still = 0
    for a, b in zip(before, after):  # noqa: B905 (numba takes no `strict`)
        xx = xy = yy = xt = yt = 0.0
        for y in range(1, PATCH - 1):
            for x in range(1, PATCH - 1):
                gx, gy = (a[y, x + 1] - a[y, x - 1]) / 2, (a[y + 1, x] - a[y - 1, x]) / 2
                gt = b[y, x] - a[y, x]
                xx, xy, yy = xx + gx * gx, xy + gx * gy, yy + gy * gy
                xt, yt = xt + gx * gt, yt + gy * gt
        still += np.hypot(xy * yt - yy * xt, xy * xt - xx * yt) < STILL * (xx * yy - xy * xy)
    return still
