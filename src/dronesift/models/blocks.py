"""The layers that several families are built from."""

import math
from collections.abc import Callable
from functools import partial
from typing import Self

from torch import nn

Activation = Callable[[], nn.Module]

leaky_relu: Activation = partial(nn.LeakyReLU, 0.1, inplace=True)
relu: Activation = partial(nn.ReLU, inplace=True)


def scaled(channels: int, width: float) -> int:
    """Round up to a multiple of 8, which vector units prefer."""
    return math.ceil(channels * width / 8) * 8


def repeats(blocks: int, depth: float) -> int:
    return max(round(blocks * depth), 1)


class ConvBlock(nn.Sequential):
    """Convolution, BatchNorm, activation: the papers' CBL."""

    keeps_statistics = False  # whether training leaves BatchNorm's as they are

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int = 1,
        stride: int = 1,
        activation: Activation = leaky_relu,
    ) -> None:
        conv = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)
        super().__init__(conv, nn.BatchNorm2d(outputs, momentum=0.03), activation())

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self[1].train(mode and not self.keeps_statistics)
        return self

    def fold(self) -> None:
        """Once trained, BatchNorm is a scale and a shift that the convolution can do itself."""
        conv, norm, _ = self
        assert isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d)
        self[0], self[1] = nn.utils.fuse_conv_bn_eval(conv, norm), nn.Identity()
