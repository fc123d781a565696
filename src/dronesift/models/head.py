"""The anchor head that all backbones share. Boxes here are corners: x1, y1, x2, y2."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from dronesift.models.backbones import Anchors

FINEST_STRIDE = 8
BOX_FIELDS = 5  # x, y, w, h and objectness; the classes follow
MAX_STRETCH = 4  # a box can be up to this many times its anchor, each way


class Candidates(NamedTuple):
    """One row for every anchor of every cell of every level: n in all."""

    boxes: Tensor  # (batch, n, 4)
    objectness: Tensor  # (batch, n) logits
    classes: Tensor  # (batch, n, classes) logits
    priors: Tensor  # (n, 5): the cell's centre x and y, the anchor's width and height, the stride


class AnchorHead(nn.Module):
    def __init__(self, channels: list[int], anchors: Anchors, classes: int) -> None:
        super().__init__()
        self.anchors, self.fields = anchors, BOX_FIELDS + classes
        self.convs = nn.ModuleList()
        for inputs, shapes in zip(channels, anchors, strict=True):
            conv = nn.Conv2d(inputs, len(shapes) * self.fields, 1)
            # Nearly every cell is empty. Starting there spares the first steps from learning it.
            conv.get_parameter("bias").data[4 :: self.fields] = -math.log(99)
            self.convs.append(conv)

    def forward(self, levels: list[Tensor]) -> Candidates:
        rows, priors = [], []
        for level, (conv, features) in enumerate(zip(self.convs, levels, strict=True)):
            rows.append(conv(features).permute(0, 2, 3, 1).reshape(len(features), -1, self.fields))
            priors.append(_priors(features, self.anchors[level], FINEST_STRIDE * 2**level))
        raw, prior = torch.cat(rows, 1).float(), torch.cat(priors)
        shift, stretch = raw[..., :2].sigmoid(), raw[..., 2:4].sigmoid()
        centre = prior[:, :2] + (2 * shift - 1) * prior[:, 4:]  # up to one cell away
        half = MAX_STRETCH * stretch**2 * prior[:, 2:4] / 2
        return Candidates(
            torch.cat([centre - half, centre + half], -1), raw[..., 4], raw[..., 5:], prior
        )


def _priors(features: Tensor, shapes: tuple[tuple[int, int], ...], stride: int) -> Tensor:
    height, width = features.shape[2:]
    priors = torch.empty(height, width, len(shapes), 5, device=features.device)
    priors[..., 0] = (torch.arange(width, device=features.device)[:, None] + 0.5) * stride
    priors[..., 1] = (torch.arange(height, device=features.device)[:, None, None] + 0.5) * stride
    priors[..., 2:4] = torch.tensor(shapes, device=features.device)
    priors[..., 4] = stride
    return priors.flatten(0, 2)
