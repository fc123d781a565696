"""CUDM's frame predictor, and the three losses that train it and then judge its predictions."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from dronesift.common.settings import FlowSettings, PredictorSettings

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


class Predictor(nn.Module):
    """A four-level U-Net. Pictures are floats in -1..1."""

    def __init__(self, settings: PredictorSettings) -> None:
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


def prediction_errors(predictor: Predictor, frames: Tensor) -> dict[str, Tensor]:
    """Predict the last of `frames` (batch, past + 1, 3, h, w) uint8: each loss, for each item."""
    pictures = frames.float() / 127.5 - 1
    previous, actual = pictures[:, -2], pictures[:, -1]
    predicted = predictor(pictures[:, :-1])
    with torch.autocast(frames.device.type, enabled=False):
        if predictor.settings.gradient == "spatial":
            gradient = sum(
                _mean((predicted.diff(dim=axis).abs() - actual.diff(dim=axis).abs()).abs())
                for axis in (2, 3)
            )
        else:  # as the paper prints it, with the real previous frame on both sides
            gradient = _mean(((predicted - previous).abs() - (actual - previous).abs()).abs())
        grey = [picture.mean(1) * 127.5 for picture in (previous, predicted, actual)]
        speeds = [
            (lucas_kanade(grey[0], after).square().sum(1) + 1e-6).sqrt() for after in grey[1:]
        ]
    return {
        "intensity": _mean((predicted - actual).square()),
        "gradient": torch.as_tensor(gradient),
        "flow": _mean((speeds[0] - speeds[1]).abs()),
    }


def psnr(intensity: Tensor) -> Tensor:
    """From the intensity loss, which is the mean squared error of pictures with a range of 2."""
    return 10 * torch.log10(4 / intensity.clamp(min=1e-10))


def lucas_kanade(before: Tensor, after: Tensor) -> Tensor:
    """`motion.flow.lucas_kanade` with its default settings, differentiable, in place of FlowNet.

    Grey levels (batch, h, w) give (batch, 2, h - 4, w - 4): the pixels that need no padding.
    """
    mean = (before + after) / 2
    rows, columns = mean[:, :-2] + 2 * mean[:, 1:-1] + mean[:, 2:], mean[:, 2:] - mean[:, :-2]
    gx = (rows[..., 2:] - rows[..., :-2]) / 8
    gy = (columns[..., :-2] + 2 * columns[..., 1:-1] + columns[..., 2:]) / 8
    gt = (after - before)[:, 1:-1, 1:-1]
    sums = torch.stack([gx * gx, gx * gy, gy * gy, gx * gt, gy * gt])
    sums = sums[..., :-2, :] + sums[..., 1:-1, :] + sums[..., 2:, :]
    xx, xy, yy, xt, yt = sums[..., :-2] + sums[..., 1:-1] + sums[..., 2:]
    damping = FlowSettings().damping
    xx, yy = xx + damping, yy + damping
    return torch.stack([xy * yt - yy * xt, xy * xt - xx * yt], 1) / (xx * yy - xy * xy)[:, None]


def _mean(values: Tensor) -> Tensor:
    return values.flatten(1).mean(1)
