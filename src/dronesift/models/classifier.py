"""The track classifier's network."""

import torch
from torch import Tensor, nn

from dronesift.models.blocks import ConvBlock, relu, scaled
from dronesift.tracking.crops import PLANES, RANGE

FEATURES = 64


class ClassifierNetwork(nn.Module):
    """Its outputs are the classes, and then clutter."""

    def __init__(self, width: float, classes: int) -> None:
        super().__init__()
        self.features = BurstFeatures(width)
        self.head = nn.Linear(FEATURES, classes + 1)
        self.to(memory_format=torch.channels_last)

    def forward(self, bursts: Tensor) -> Tensor:
        return self.head(self.features(bursts)).float()


class BurstFeatures(nn.Module):
    def __init__(self, width: float) -> None:
        super().__init__()
        c1, c2, c3, c4 = (scaled(channels, width) for channels in (16, 32, 64, 96))
        plan = (PLANES, c1, 1), (c1, c2, 2), (c2, c2, 1), (c2, c3, 2), (c3, c3, 1), (c3, c4, 2)
        self.layers = nn.Sequential(
            *(ConvBlock(a, b, 3, stride, relu) for a, b, stride in plan),
            ConvBlock(c4, FEATURES, 1, 1, relu),
        )

    def forward(self, bursts: Tensor) -> Tensor:
        """(batch, PLANES, SIDE, SIDE), from -127 to 127, gives (batch, FEATURES)."""
        planes = bursts.float() * (RANGE / 127)
        return self.layers(planes.contiguous(memory_format=torch.channels_last)).mean((2, 3))
