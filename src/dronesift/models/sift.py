"""sift's network: small, at native resolution, and fed motion directly."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from dronesift.models.blocks import Activation, ConvBlock, repeats, scaled

relu: Activation = partial(nn.ReLU, inplace=True)

SURROUND_PX = 8  # local contrast is a pixel against its surroundings at about this scale
KNEE = 6.0  # grey levels. Below, differences pass in full; above, they grow as a square root


class MotionStem(nn.Module):
    """Colour, local contrast, and how the middle frame differs from each of the others.

    A far drone differs from the sky by a few grey levels. Handing the network those differences
    spares it from learning to cancel the sky, which is most of a short training.
    """

    def __init__(self, frames: int, channels: int) -> None:
        super().__init__()
        self.conv = ConvBlock(3 + frames, channels, 3, 2, relu)

    def forward(self, window: Tensor) -> Tensor:
        """`window` is (batch, frames, 3, h, w) uint8."""
        middle = window.shape[1] // 2
        red, green, blue = window.unbind(2)
        grey = red.float().add_(green).add_(blue).div_(3 * KNEE)  # in place: these are large
        now = grey[:, middle : middle + 1].clone()
        coarse = functional.avg_pool2d(now, SURROUND_PX)
        grey[:, middle : middle + 1] = functional.interpolate(
            coarse, now.shape[2:], mode="bilinear"
        )
        changes = grey.sub_(now)
        colour = window[:, middle].float().sub_(128).div_(128)
        features = torch.cat([colour, changes.div_(changes.abs().add_(1).sqrt_())], 1)
        return self.conv(features.contiguous(memory_format=torch.channels_last))


class Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first = ConvBlock(channels, channels, 3, activation=relu)
        self.second = ConvBlock(channels, channels, 3, activation=nn.Identity)

    def forward(self, x: Tensor) -> Tensor:
        return (x + self.second(self.first(x))).relu_()


class SiftBackbone(nn.Module):
    """A residual stack to stride 8. It sees under 100 px, so a region answers as a frame does."""

    anchors = (((14, 11), (56, 44)),)

    def __init__(self, width: float, depth: float) -> None:
        super().__init__()
        c1, c2, c3 = (scaled(channels, width) for channels in (16, 32, 64))
        self.stem_channels, self.channels = c1, [c3]
        self.layers = nn.Sequential(
            ConvBlock(c1, c2, 3, 2, relu),
            *(Residual(c2) for _ in range(repeats(1, depth))),
            ConvBlock(c2, c3, 3, 2, relu),
            *(Residual(c3) for _ in range(repeats(2, depth))),
        )

    def forward(self, x: Tensor) -> list[Tensor]:
        return [self.layers(x)]
