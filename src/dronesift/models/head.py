"""The anchor head that all backbones share. Boxes here are corners: x1, y1, x2, y2."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from dronesift.models.settings import FINEST_STRIDE

Anchors = tuple[tuple[tuple[int, int], ...], ...]  # level, anchor, (width, height)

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
        self.fields = BOX_FIELDS + classes
        rows = [
            [(*shape, FINEST_STRIDE << n) for shape in level] for n, level in enumerate(anchors)
        ]
        self.shapes = nn.Buffer(torch.tensor(rows).float(), persistent=False)
        self.convs = nn.ModuleList()
        for inputs, shapes in zip(channels, anchors, strict=True):
            conv = nn.Conv2d(inputs, len(shapes) * self.fields, 1)
            # Nearly every cell is empty. Starting there spares the first steps from learning it.
            conv.get_parameter("bias").data[4 :: self.fields] = -math.log(99)
            self.convs.append(conv)

    def forward(self, levels: list[Tensor]) -> Candidates:
        rows, priors = [], []
        for level, (conv, features) in enumerate(zip(self.convs, levels, strict=True)):
            cells = conv(features).permute(0, 2, 3, 1)
            rows.append(cells.reshape(features.shape[0], -1, self.fields))
            priors.append(_priors(features, self.shapes[level], FINEST_STRIDE << level))
        raw, prior = torch.cat(rows, 1).float(), torch.cat(priors)
        shift, stretch = raw[..., :2].sigmoid(), raw[..., 2:4].sigmoid()
        centre = prior[:, :2] + (2 * shift - 1) * prior[:, 4:]  # up to one cell away
        half = MAX_STRETCH * stretch**2 * prior[:, 2:4] / 2
        return Candidates(
            torch.cat([centre - half, centre + half], -1), raw[..., 4], raw[..., 5:], prior
        )


def _priors(features: Tensor, shapes: Tensor, stride: int) -> Tensor:
    """`shapes` has a row an anchor: its width and height, and the stride."""
    ys, xs = ((torch.arange(n, device=features.device) + 0.5) * stride for n in features.shape[2:])
    centres = torch.stack(torch.meshgrid(xs, ys, indexing="xy"), -1).view(-1, 1, 2)
    cells = centres.shape[0]
    rows = [centres.expand(-1, len(shapes), -1), shapes.expand(cells, -1, -1)]
    return torch.cat(rows, -1).flatten(0, 1)
