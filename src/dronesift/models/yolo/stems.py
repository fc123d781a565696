"""Input layers. Each takes a window (batch, pictures, 3, h, w) of uint8: frames, then flows."""

import torch
from torch import Tensor, nn

from dronesift.models.blocks import ConvBlock
from dronesift.models.inputs import padded


def normalise(pictures: Tensor) -> Tensor:
    """(n, 3, h, w) uint8 to about -2..2, in the layout and precision that convolutions will use."""
    device = pictures.device.type
    mixed = device != "meta" and torch.is_autocast_enabled(device)
    dtype = torch.get_autocast_dtype(device) if mixed else torch.float32
    # Whole numbers up to 256 over a power of two are exact even in bfloat16.
    return padded(pictures).to(dtype, memory_format=torch.channels_last).sub_(128).div_(64)


class FrameStem(nn.Module):
    def __init__(self, first_layer: nn.Module) -> None:
        super().__init__()
        self.frame = first_layer

    def forward(self, window: Tensor) -> Tensor:
        return self.frame(normalise(window[:, 0]))


class WindowStem(nn.Module):
    """The spatiotemporal paper's input layer: a first layer on every picture, then a 1x1 over all.

    Frames share one first layer and flows share another.
    """

    def __init__(
        self, frame_layer: nn.Module, flow_layer: nn.Module | None, frames: int, channels: int
    ) -> None:
        super().__init__()
        self.frame, self.flow, self.frames = frame_layer, flow_layer, frames
        pictures = 2 * frames - 1 if flow_layer else frames
        self.reduce = ConvBlock(pictures * channels, channels)
        self._start_as_differences(channels)

    def forward(self, window: Tensor) -> Tensor:
        features = _each(self.frame, window[:, : self.frames])
        if self.flow:
            features += _each(self.flow, window[:, self.frames :])
        return self.reduce(torch.cat(features, 1))

    @torch.no_grad()
    def _start_as_differences(self, channels: int) -> None:
        """Start half the outputs as the middle frame, and half as its change against the others.

        Random weights would start from all the frames smeared together.
        """
        weight = self.reduce.get_parameter("0.weight").view(channels, -1, channels)
        frames, half = weight[:, : self.frames], channels // 2
        middle = frames[:, self.frames // 2].clone()
        frames[:half] *= 0.1
        frames[:half, self.frames // 2] = 3 * middle[:half]
        frames[half:] -= frames[half:].mean(dim=1, keepdim=True)
        weight[:, self.frames :] *= 0.1


def _each(layer: nn.Module, pictures: Tensor) -> tuple[Tensor, ...]:
    """Apply a layer to (batch, n, 3, h, w) in one call, so that BatchNorm sees all n alike."""
    features: Tensor = layer(normalise(pictures.transpose(0, 1).flatten(0, 1)))
    return features.unflatten(0, (pictures.shape[1], -1)).unbind()
