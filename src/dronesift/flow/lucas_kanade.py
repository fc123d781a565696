"""Dense Lucas-Kanade optical flow, and the two forms that it is stored and fed in."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise

import numpy as np

from dronesift.boxes import Array
from dronesift.common.kernels import kernel
from dronesift.flow.settings import FlowSettings

STEPS_PER_PIXEL = 8  # stored flow is int8, so it reaches 16 px a frame: more than one level can see
# V is scaled by a constant. Scaling by each frame's maximum would turn noise into full motion.
FULL_SCALE_PX = 4
LUMA_WEIGHTS = 77, 150, 29  # BT.601, in 256ths


def grey(rgb: Array) -> Array:
    """BT.601 luma of uint8 planes (3, h, w), in integers so that every machine agrees."""
    return _luma(np.ascontiguousarray(rgb))


def lucas_kanade(before: Array, after: Array, settings: FlowSettings, threads: int = 1) -> Array:
    """The motion (u, v) of each pixel between two uint8 grey pictures, as float32 (2, h, w).

    Gradients come from the mean of the two pictures, so swapping them negates the flow exactly.
    `damping` is added to the normal equations' diagonal: flat sky gets no flow, not any flow.
    """
    margin = settings.window // 2 + 1
    flow = np.empty((2, *before.shape), np.float32)
    padded = [np.pad(picture, margin, mode="edge") for picture in (before, after)]

    def solve_band(rows: tuple[int, int]) -> None:
        top, bottom = rows
        bands = (picture[top : bottom + 2 * margin] for picture in padded)
        _solve(*bands, settings.window, settings.damping, *flow[:, top:bottom])

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(solve_band, pairwise(np.linspace(0, len(before), threads + 1, dtype=int))))
    return flow


def quantised_flow(before: Array, after: Array, settings: FlowSettings, threads: int = 1) -> Array:
    """The flow as shards hold it and as models see it, in training and streaming alike."""
    return _quantise(lucas_kanade(before, after, settings, threads))


def flow_to_hsv(flow: Array) -> Array:
    """Quantised flow (..., 2, h, w) as uint8 HSV (..., 3, h, w): direction, 255, speed."""
    planes = (
        np.ascontiguousarray(flow).view(np.uint8).reshape(-1, 2, flow.shape[-2] * flow.shape[-1])
    )
    hsv: Array = _look_up(planes, hue_and_value())
    return hsv.reshape(*flow.shape[:-3], 3, *flow.shape[-2:])


@cache
def hue_and_value() -> Array:
    """Of every quantised flow, by the bytes of u and v: (256, 256, 2)."""
    steps = np.arange(256, dtype=np.uint8).view(np.int8) / STEPS_PER_PIXEL
    u, v = steps[:, None], steps[None, :]
    hue = np.round(np.arctan2(v, u) / (2 * np.pi) * 256) % 256
    value = np.round(np.minimum(np.hypot(u, v) / FULL_SCALE_PX, 1) * 255)
    return np.stack([hue, value], axis=-1).astype(np.uint8)


@kernel
def _look_up(flow: Array, table: Array) -> Array:
    hsv = np.full((len(flow), 3, flow.shape[2]), 255, np.uint8)
    for n in range(len(flow)):
        for i in range(flow.shape[2]):
            u, v = flow[n, 0, i], flow[n, 1, i]
            hsv[n, 0, i], hsv[n, 2, i] = table[u, v, 0], table[u, v, 1]
    return hsv


@kernel
def _luma(rgb: Array) -> Array:
    luma, (r, g, b) = np.empty(rgb.shape[1:], np.uint8), LUMA_WEIGHTS
    for y in range(len(luma)):
        red, green, blue, out = rgb[0, y], rgb[1, y], rgb[2, y], luma[y]
        for x in range(len(out)):
            out[x] = (r * red[x] + g * green[x] + b * blue[x] + 128) >> 8
    return luma


@kernel
def _quantise(flow: Array) -> Array:
    steps = np.empty(flow.shape, np.int8)
    source, target = flow.ravel(), steps.ravel()
    for i in range(len(source)):
        scaled = np.rint(source[i] * np.float32(STEPS_PER_PIXEL))
        target[i] = min(max(scaled, np.float32(-127)), np.float32(127))
    return steps


@kernel
def _solve(before: Array, after: Array, window: int, damping: float, u: Array, v: Array) -> None:
    """One pass down the padded pictures, so that the working rows never leave the cache.

    The window sums are exact integers. Derivatives are kept 16 times too large to stay whole.
    """
    width = u.shape[1]
    span = width + window - 1
    smooth, slope = np.empty((2, span + 2), np.int32)
    gx, gy, gt = np.empty((3, span), np.int32)
    rows = np.zeros((window, 5, span), np.int32)  # products of the last `window` rows
    columns = np.zeros((5, span), np.int32)  # their sums
    sums = np.empty((5, width), np.int32)
    for y in range(before.shape[0] - 2):
        b0, b1, b2 = before[y], before[y + 1], before[y + 2]
        a0, a1, a2 = after[y], after[y + 1], after[y + 2]
        for x in range(span + 2):  # Sobel, split into its vertical and horizontal halves
            above, below = np.int32(b0[x]) + np.int32(a0[x]), np.int32(b2[x]) + np.int32(a2[x])
            smooth[x] = above + 2 * (np.int32(b1[x]) + np.int32(a1[x])) + below
            slope[x] = below - above
        for x in range(span):
            gx[x] = smooth[x + 2] - smooth[x]
        for x in range(span):
            gy[x] = slope[x] + 2 * slope[x + 1] + slope[x + 2]
        for x in range(span):
            gt[x] = 16 * (np.int32(a1[x + 1]) - np.int32(b1[x + 1]))
        for k, (first, second) in enumerate(((gx, gx), (gx, gy), (gy, gy), (gx, gt), (gy, gt))):
            _slide(columns[k], rows[y % window, k], first, second)
        if y >= window - 1:
            for k in range(5):
                _sum_along(columns[k], sums[k])
            _invert(sums, np.float32(256 * damping), u[y - window + 1], v[y - window + 1])


@kernel
def _slide(total: Array, oldest: Array, first: Array, second: Array) -> None:
    for x in range(len(total)):
        product = np.int32(first[x] * second[x])
        total[x] += product - oldest[x]
        oldest[x] = product


@kernel
def _sum_along(row: Array, out: Array) -> None:
    for x in range(len(out)):
        out[x] = row[x] + row[x + 1] + row[x + 2]
    for shift in range(3, len(row) - len(out) + 1):
        shifted = row[shift:]
        for x in range(len(out)):
            out[x] += shifted[x]


@kernel
def _invert(sums: Array, damping: float, u: Array, v: Array) -> None:
    sxx, sxy, syy, sxt, syt = sums[0], sums[1], sums[2], sums[3], sums[4]
    for x in range(len(u)):
        xx, yy = np.float32(sxx[x]) + damping, np.float32(syy[x]) + damping
        xy, xt, yt = np.float32(sxy[x]), np.float32(sxt[x]), np.float32(syt[x])
        determinant = xx * yy - xy * xy
        u[x] = (xy * yt - yy * xt) / determinant
        v[x] = (xy * xt - xx * yt) / determinant
