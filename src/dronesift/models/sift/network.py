"""sift's network: small, at native resolution, and fed motion directly."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from dronesift.models.blocks import ConvBlock, relu, repeats, scaled
from dronesift.models.detector import Detector
from dronesift.models.head import AnchorHead
from dronesift.models.inputs import padded
from dronesift.models.sift.features import KNEE, SURROUND_PX
from dronesift.models.sift.settings import SiftSettings


class MotionStem(nn.Module):
    """Colour, local contrast, and how the middle frame differs from each of the others.

    A far drone differs from the sky by a few grey levels. Handing the network those differences
    spares it from learning to cancel the sky, which is most of a short training.
    """

    def __init__(self, frames: int, channels: int) -> None:
        super().__init__()
        self.conv = ConvBlock(3 + frames, channels, 3, 2, relu)

    def forward(self, window: Tensor) -> Tensor:
        return self.conv(self.features(window).contiguous(memory_format=torch.channels_last))

    @staticmethod
    def features(window: Tensor) -> Tensor:
        """`window` is (batch, frames, 3, h, w) uint8."""
        window, middle = padded(window).float(), window.shape[1] // 2
        grey = window.sum(2) / (3 * KNEE)
        before, now, after = grey.split([middle, 1, middle], 1)
        coarse = functional.avg_pool2d(now, SURROUND_PX)
        surround = functional.interpolate(coarse, scale_factor=SURROUND_PX, mode="bilinear")
        changes = torch.cat([before, surround, after], 1) - now
        colour = window[:, middle] / 128 - 1
        return torch.cat([colour, changes / (changes.abs() + 1).sqrt()], 1)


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


def build(settings: SiftSettings, classes: int) -> dict[str, nn.Module]:
    backbone = SiftBackbone(settings.width, settings.depth)
    stem = MotionStem(len(settings.offsets), backbone.stem_channels)
    head = AnchorHead(backbone.channels, backbone.anchors, classes)
    return {"detector": Detector(stem, backbone, head)}
