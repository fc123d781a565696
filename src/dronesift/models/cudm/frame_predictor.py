"""CUDM's frame predictor, and the three losses that train it and then judge its predictions."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from dronesift.flow.differentiable import lucas_kanade
from dronesift.flow.settings import FlowSettings
from dronesift.models.cudm.settings import FramePredictorSettings

LEVELS = 4
LOSS_WEIGHTS = {"intensity": 1.0, "gradient": 1.0, "flow": 2.0}  # Liu et al., CVPR 2018
CHANGE_GAIN = 16  # frames differ by a few grey levels; this brings that near unit size


def _two_convs(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1),
        nn.ReLU(inplace=True),
        nn.Conv2d(outputs, outputs, 3, padding=1),
        nn.ReLU(inplace=True),
    )


class FramePredictor(nn.Module):
    """A four-level U-Net. Pictures are floats in -1..1."""

    def __init__(self, settings: FramePredictorSettings) -> None:
        super().__init__()
        self.settings = settings
        widths = [settings.channels * 2**level for level in range(LEVELS)]
        self.down = nn.ModuleList(
            _two_convs(a, b) for a, b in pairwise([3 * settings.past_frames, *widths])
        )
        climb = list(pairwise(widths[::-1]))
        self.enlarge = nn.ModuleList(nn.ConvTranspose2d(a, b, 2, stride=2) for a, b in climb)
        self.up = nn.ModuleList(_two_convs(a, b) for a, b in climb)
        self.out = nn.Conv2d(widths[0], 3, 3, padding=1)

    def forward(self, past: Tensor) -> Tensor:
        """(batch, past frames, 3, h, w) to the next frame, (batch, 3, h, w)."""
        height, width = past.shape[-2:]
        last = past[:, -1:]
        if self.settings.residual:
            past = torch.cat([(past[:, :-1] - last) * CHANGE_GAIN, last], 1)
        multiple = 2 ** (LEVELS - 1)
        x = functional.pad(past.flatten(1, 2), (0, -width % multiple, 0, -height % multiple))
        skips: list[Tensor] = []
        for block in self.down:
            x = block(functional.max_pool2d(x, 2) if skips else x)
            skips.append(x)
        for enlarge, block, skip in zip(self.enlarge, self.up, skips[-2::-1], strict=True):
            x = block(torch.cat([enlarge(x), skip], 1))
        x = self.out(x)[..., :height, :width].float()
        return last[:, 0] + x / CHANGE_GAIN if self.settings.residual else x.tanh()


def prediction_errors(predictor: FramePredictor, frames: Tensor) -> dict[str, Tensor]:
    """Predict the last of `frames` (batch, past + 1, 3, h, w) uint8: each loss, for each item."""
    pictures = frames.float() / 127.5 - 1
    previous, actual = pictures[:, -2], pictures[:, -1]
    predicted = predictor(pictures[:, :-1])
    with torch.autocast("cuda" if frames.is_cuda else "cpu", enabled=False):
        if predictor.settings.gradient == "spatial":
            gradient = sum(
                _mean((predicted.diff(dim=axis).abs() - actual.diff(dim=axis).abs()).abs())
                for axis in (2, 3)
            )
        else:  # as the paper prints it, with the real previous frame on both sides
            gradient = _mean(((predicted - previous).abs() - (actual - previous).abs()).abs())
        grey = [picture.mean(1) * 127.5 for picture in (previous, predicted, actual)]
        # The paper has FlowNet here, which would need somebody else's weights.
        flows = (lucas_kanade(grey[0], after, FlowSettings()) for after in grey[1:])
        speeds = [(flow.square().sum(1) + 1e-6).sqrt() for flow in flows]
    return {
        "intensity": _mean((predicted - actual).square()),
        "gradient": torch.as_tensor(gradient),
        "flow": _mean((speeds[0] - speeds[1]).abs()),
    }


def psnr(intensity: Tensor) -> Tensor:
    """From the intensity loss, which is the mean squared error of pictures with a range of 2."""
    return 10 * torch.log10(4 / intensity.clamp(min=1e-10))


def _mean(values: Tensor) -> Tensor:
    return values.flatten(1).mean(1)
