"""EfficientDet's backbone and head (Tan, Pang and Le, 2020), for torchvision's RetinaNet to run."""

import math
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models.detection.retinanet import RetinaNetHead
from torchvision.models.efficientnet import EfficientNet, MBConvConfig

LEVELS = 5  # of strides 8 to 128
HEAD_LAYERS = 3
PRIOR = 0.01  # the score that every anchor starts with
# EfficientNet-B0's stages: expansion, kernel, stride, inputs, outputs, blocks.
STAGES = (
    (1, 3, 1, 32, 16, 1),
    (6, 3, 2, 16, 24, 2),
    (6, 5, 2, 24, 40, 2),
    (6, 3, 2, 40, 80, 3),
    (6, 5, 1, 80, 112, 3),
    (6, 5, 2, 112, 192, 4),
    (6, 3, 1, 192, 320, 1),
)
TAPPED = 3, 5, 7  # the stages, counted from 1, that end at strides 8, 16 and 32

halved = partial(functional.max_pool2d, kernel_size=3, stride=2, padding=1)


def separable(inputs: int, outputs: int) -> nn.Sequential:
    spatial = nn.Conv2d(inputs, inputs, 3, padding=1, groups=inputs, bias=False)
    return nn.Sequential(spatial, nn.Conv2d(inputs, outputs, 1))


def projection(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 1), nn.BatchNorm2d(outputs))


class Fusion(nn.Module):
    """A learnt weighted mean of feature maps of one size, and a convolution."""

    def __init__(self, inputs: int, channels: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.ones(inputs))
        self.conv = nn.Sequential(
            nn.SiLU(), separable(channels, channels), nn.BatchNorm2d(channels)
        )

    def forward(self, *maps: Tensor) -> Tensor:
        weights = self.weights.relu()
        shares = weights / (weights.sum() + 1e-4)
        return self.conv(sum(share * each for share, each in zip(shares, maps, strict=True)))


class BiFPNLayer(nn.Module):
    """From coarse to fine, and back. On the way back, each level's input is added once more."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.down = nn.ModuleList(Fusion(2, channels) for _ in range(LEVELS - 1))
        self.up = nn.ModuleList(Fusion(3, channels) for _ in range(LEVELS - 2))
        self.top = Fusion(2, channels)

    def forward(self, levels: list[Tensor], skips: list[Tensor]) -> list[Tensor]:
        """`levels` are finest first. `skips` are the inputs for the way back, of the inner ones."""
        middle = levels[-1:]
        for fusion, level in zip(self.down, levels[-2::-1], strict=True):
            middle.insert(0, fusion(level, functional.interpolate(middle[0], level.shape[2:])))
        outputs = middle[:1]
        for fusion, skip, level in zip(self.up, skips, middle[1:-1], strict=True):
            outputs.append(fusion(skip, level, halved(outputs[-1])))
        return [*outputs, self.top(levels[-1], halved(outputs[-1]))]


class Backbone(nn.Module):
    """EfficientNet, and then layers of BiFPN."""

    def __init__(self, width: float, depth: float, channels: int, layers: int) -> None:
        super().__init__()
        stages = [MBConvConfig(*stage, width, depth) for stage in STAGES]
        self.stages = EfficientNet(stages, dropout=0).features[:-1]
        tapped = [stages[number - 1].out_channels for number in TAPPED]
        self.inputs = nn.ModuleList(projection(n, channels) for n in (*tapped, tapped[-1]))
        self.skips = nn.ModuleList(projection(n, channels) for n in tapped[1:])
        self.layers = nn.ModuleList(BiFPNLayer(channels) for _ in range(layers))
        self.out_channels = channels

    def forward(self, x: Tensor) -> dict[str, Tensor]:
        tapped = []
        for number, stage in enumerate(self.stages):
            x = stage(x)
            tapped += [x] * (number in TAPPED)
        *levels, extra = (each(y) for each, y in zip(self.inputs, (*tapped, x), strict=True))
        levels += [halved(extra), halved(halved(extra))]
        skips = [*(each(y) for each, y in zip(self.skips, tapped[1:], strict=True)), levels[-2]]
        for layer in self.layers:
            levels = layer(levels, skips)
            skips = levels[1:-1]
        return {str(number): level for number, level in enumerate(levels)}


class Tower(nn.Module):
    """The levels share its convolutions, and each has its own BatchNorm."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.convs = nn.ModuleList(separable(channels, channels) for _ in range(HEAD_LAYERS))
        self.norms = nn.ModuleList(nn.BatchNorm2d(channels) for _ in range(HEAD_LAYERS * LEVELS))

    def forward(self, levels: list[Tensor]) -> list[Tensor]:
        norms = iter(self.norms)
        for conv in self.convs:
            levels = [functional.silu(next(norms)(conv(level))) for level in levels]
        return levels


class Head(RetinaNetHead):  # type: ignore[misc]
    """RetinaNet's losses and layout, with EfficientDet's layers."""

    def __init__(self, channels: int, anchors: int, classes: int) -> None:
        super().__init__(channels, anchors, classes)
        naming, placing = self.classification_head, self.regression_head
        self.class_tower, self.box_tower = Tower(channels), Tower(channels)
        naming.conv = placing.conv = nn.Identity()
        naming.cls_logits = separable(channels, anchors * classes)
        placing.bbox_reg = separable(channels, anchors * 4)
        nn.init.constant_(naming.cls_logits[1].bias, math.log(PRIOR / (1 - PRIOR)))

    def forward(self, levels: list[Tensor]) -> dict[str, Tensor]:
        return {
            "cls_logits": self.classification_head(self.class_tower(levels)),
            "bbox_regression": self.regression_head(self.box_tower(levels)),
        }
