"""The layers that the YOLO family is built from."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from dronesift.models.blocks import Activation, ConvBlock, leaky_relu


def upsample(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0)


class Focus(ConvBlock):
    """Slice each 2x2 cell into channels, then convolve 3x3.

    That is the same function, with the same weights in another order, as this 6x6 convolution of
    stride 2, which saves copying the picture.
    """

    def __init__(self, outputs: int) -> None:
        super().__init__(3, outputs, kernel=6, stride=2)


class Bottleneck(nn.Module):
    def __init__(
        self, channels: int, hidden: int, residual: bool = True, activation: Activation = leaky_relu
    ) -> None:
        super().__init__()
        self.squeeze = ConvBlock(channels, hidden, activation=activation)
        self.expand = ConvBlock(hidden, channels, 3, activation=activation)
        self.residual = residual

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.expand(self.squeeze(x))
        return x + y if self.residual else y


class CrossStage(nn.Module):
    """Half the work goes through `body`, half goes round it (CSPNet)."""

    def __init__(
        self,
        inputs: int,
        hidden: int,
        outputs: int,
        body: list[nn.Module],
        activation: Activation = leaky_relu,
    ) -> None:
        super().__init__()
        self.through = nn.Sequential(ConvBlock(inputs, hidden, activation=activation), *body)
        self.around = ConvBlock(inputs, hidden, activation=activation)
        self.join = ConvBlock(2 * hidden, outputs, activation=activation)

    def forward(self, x: Tensor) -> Tensor:
        return self.join(torch.cat([self.through(x), self.around(x)], 1))


class PyramidPool(nn.Module):
    """SPP: the input beside its 5x5, 9x9 and 13x13 maxima, which are 5x5 taken repeatedly."""

    def forward(self, x: Tensor) -> Tensor:
        pooled = [x]
        for _ in range(3):
            pooled.append(functional.max_pool2d(pooled[-1], 5, stride=1, padding=2))
        return torch.cat(pooled, 1)
