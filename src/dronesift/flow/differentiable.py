"""`lucas_kanade` in torch: for pictures on a GPU, and for losses that need its gradient."""

from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from dronesift.flow.lucas_kanade import LUMA_WEIGHTS, STEPS_PER_PIXEL, hue_and_value
from dronesift.flow.settings import FlowSettings


def lucas_kanade(before: Tensor, after: Tensor, settings: FlowSettings) -> Tensor:
    """Grey levels (n, h, w) give (n, 2, ...): the flow of the pixels that need no padding."""
    mean = (before + after) / 2
    rows, columns = mean[:, :-2] + 2 * mean[:, 1:-1] + mean[:, 2:], mean[:, 2:] - mean[:, :-2]
    gx = (rows[..., 2:] - rows[..., :-2]) / 8
    gy = (columns[..., :-2] + 2 * columns[..., 1:-1] + columns[..., 2:]) / 8
    gt = (after - before)[:, 1:-1, 1:-1]
    products = torch.stack([gx * gx, gx * gy, gy * gy, gx * gt, gy * gt])
    xx, xy, yy, xt, yt = _sums(_sums(products, -2, settings.window), -1, settings.window)
    xx, yy = xx + settings.damping, yy + settings.damping
    return torch.stack([xy * yt - yy * xt, xy * xt - xx * yt], 1) / (xx * yy - xy * xy)[:, None]


def _sums(values: Tensor, axis: int, window: int) -> Tensor:
    length = values.shape[axis] - window + 1
    first, *others = (values.narrow(axis, start, length) for start in range(window))
    return sum(others, first)


def quantised_flows(frames: Tensor, settings: FlowSettings) -> Tensor:
    """uint8 RGB (n, 3, h, w) gives the int8 flows between them, (n - 1, 2, h, w)."""
    weighted = (frames[:, c].int() * weight for c, weight in enumerate(LUMA_WEIGHTS))
    grey = (sum(weighted, torch.tensor(128)) >> 8).float()
    grey = functional.pad(grey, [settings.window // 2 + 1] * 4, mode="replicate")
    flow = lucas_kanade(grey[:-1], grey[1:], settings)
    return (flow * STEPS_PER_PIXEL).round().clamp(-127, 127).to(torch.int8)


def flow_to_hsv(flows: Tensor) -> Tensor:
    u, v = flows.view(torch.uint8).int().unbind(1)
    cells = 256 * u + v
    hue, value = (table[cells] for table in _tables(flows.device))
    return torch.stack([hue, torch.full_like(hue, 255), value], 1)


@cache
def _tables(device: torch.device) -> Tensor:
    return torch.from_numpy(hue_and_value()).flatten(0, 1).T.contiguous().to(device)
