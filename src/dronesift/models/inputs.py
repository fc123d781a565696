"""From frames to what a network is fed. Training and streaming both come through here.

Pictures are uint8 (n, 3, h, w), and are worked on wherever they are: on the CPU or on a GPU.
"""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dronesift.flow import differentiable, lucas_kanade
from dronesift.flow.settings import FlowSettings
from dronesift.models.device import fused, upload
from dronesift.models.settings import STRIDE
from dronesift.video.frame import Frame


def uploaded(frame: Frame, device: torch.device) -> Tensor:
    return upload(torch.from_numpy(frame.rgb())[None], device)


def resized(pictures: Tensor, size: tuple[int, int] | None) -> Tensor:
    """At (width, height). Shrinking averages over areas, which keeps a trace of small targets."""
    height, width = pictures.shape[2:]
    if size is None or size == (width, height):
        return pictures
    mode = "area" if size[0] <= width and size[1] <= height else "bilinear"
    return functional.interpolate(pictures.float(), size[::-1], mode=mode).round_().byte()


def flows_between(frames: Tensor, settings: FlowSettings) -> Tensor:
    """int8 (n - 1, 2, h, w), as flow shards hold them."""
    if frames.device.type != "cpu":
        return fused(differentiable.quantised_flows)(frames, settings)
    pairs, threads = pairwise(map(lucas_kanade.grey, frames.numpy())), torch.get_num_threads()
    return torch.from_numpy(
        np.stack([lucas_kanade.quantised_flow(*pair, settings, threads) for pair in pairs])
    )


def flow_pictures(flows: Tensor) -> Tensor:
    if flows.device.type != "cpu":
        return differentiable.flow_to_hsv(flows)
    return torch.from_numpy(lucas_kanade.flow_to_hsv(flows.numpy()))


def detector_input(frames: Tensor, flows: Tensor | None, size: tuple[int, int] | None) -> Tensor:
    """Frames and the flows between them, as one stack."""
    return resized(frames if flows is None else torch.cat([frames, flow_pictures(flows)]), size)


def padded(pictures: Tensor) -> Tensor:
    """To whole cells of the coarsest features. An exported network leaves this to its caller."""
    right, bottom = -pictures.shape[-1] % STRIDE, -pictures.shape[-2] % STRIDE
    if torch.compiler.is_exporting() or not (right or bottom):
        return pictures
    return functional.pad(pictures, (0, right, 0, bottom))
