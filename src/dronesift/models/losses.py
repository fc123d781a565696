"""The detectors' loss: which candidates answer for which box, and what their errors cost."""

from typing import Literal, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import complete_box_iou_loss

from dronesift.models.head import MAX_STRETCH, Candidates

IGNORED = -1  # the class number of a box that is neither rewarded nor punished
REHEARSED = -2  # and of one round a whole picture, whose answers are an earlier model's
REHEARSAL_WEIGHT = 4.0
MIN_SIDE_PX = 0.01  # CIoU divides by a box's height, which can round to nothing


class Losses(NamedTuple):
    """Sums and not means, so that the pieces of a batch add up to the whole."""

    sums: dict[str, Tensor]
    divisor: Tensor | int


def varifocal(logits: Tensor, target: Tensor, alpha: float = 0.75, gamma: float = 2.0) -> Tensor:
    """Zhang et al., 2021: weigh a positive by its target, a negative by how wrong it is."""
    weight = torch.where(target > 0, target, alpha * logits.detach().sigmoid() ** gamma)
    return weight * bce(logits, target)


def bce(logits: Tensor, target: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, target, reduction="none")


def detection_loss(
    candidates: Candidates,
    targets: Tensor,
    kind: Literal["varifocal", "bce"],
    min_quality: float = 0,
) -> Losses:
    """`targets` has a row a box: position in the batch, class number, x1, y1, x2, y2, weight."""
    cost = varifocal if kind == "varifocal" else bce
    real, ignored = targets[targets[:, 1] >= 0], targets[targets[:, 1] < 0]
    box, row = _assign(real[:, 2:6], candidates.priors)
    item, label, truth = real[box, 0].long(), real[box, 1].long(), real[box, 2:6]
    low, high = candidates.boxes[item, row].split(2, dim=1)
    found = torch.cat([low, high.maximum(low + MIN_SIDE_PX)], 1)

    # Objectness learns the overlap that its own box reaches, so scores rank good boxes first.
    overlap = _paired_iou(found.detach(), truth).clamp(min=0.1)
    # Raised, or loose labels make it doubt what it sees.
    overlap = min_quality + (1 - min_quality) * overlap
    quality = torch.zeros_like(candidates.objectness)
    quality.view(-1).scatter_reduce_(0, item * quality.shape[1] + row, overlap, "amax")
    centres = candidates.priors[None, :, :2]
    inside = ((centres >= ignored[:, None, 2:4] - 4) & (centres <= ignored[:, None, 4:6] + 4)).all(
        -1
    )
    masked = torch.zeros_like(quality).index_add_(0, ignored[:, 0].long(), inside.float()) > 0
    objectness = cost(candidates.objectness, quality) * (~masked | (quality > 0))

    classes = candidates.classes[item, row]
    wanted = torch.eye(classes.shape[1], device=row.device)[label]
    sums = {
        "box": (complete_box_iou_loss(found, truth) * real[box, 6]).sum(),
        "objectness": objectness.sum(),
        "class": cost(classes, wanted).sum(),
    }
    # A picture of empty sky counts as one positive, so that nothing is divided by zero.
    return Losses(sums, torch.bincount(item, minlength=len(quality)).clamp(min=1).sum())


def rehearsal_loss(candidates: Candidates, earlier: Candidates, items: Tensor) -> Tensor:
    """How far those items' answers have strayed. `earlier` has only theirs."""
    there = earlier.objectness.sigmoid()
    objectness = _divergence(candidates.objectness[items], earlier.objectness)
    classes = _divergence(candidates.classes[items], earlier.classes).sum(-1)
    edges = (candidates.boxes[items] - earlier.boxes).abs().mean(-1) / candidates.priors[:, 4]
    return REHEARSAL_WEIGHT * (objectness + there * (classes + edges)).sum()


def _divergence(logits: Tensor, earlier: Tensor) -> Tensor:
    return bce(logits, earlier.sigmoid()) - bce(earlier, earlier.sigmoid())


def _assign(boxes: Tensor, priors: Tensor) -> tuple[Tensor, ...]:
    """Pairs of box and candidate: cells round a box's centre, with anchors of about its shape."""
    low, high = boxes[:, None, :2], boxes[:, None, 2:]
    centre, size = (low + high) / 2, high - low
    near = (centre - priors[:, :2]).abs().sum(-1) <= priors[:, 4]
    ratio = size / priors[:, 2:4]
    misfit = torch.maximum(ratio, 1 / ratio).amax(-1)
    # A target of 2 px fits no anchor. It still gets the closest.
    fits = (misfit < 0.75 * MAX_STRETCH) | (misfit == misfit.amin(1, keepdim=True))
    return torch.where(near & fits)


def _paired_iou(a: Tensor, b: Tensor) -> Tensor:
    shared = (
        (torch.minimum(a[:, 2:], b[:, 2:]) - torch.maximum(a[:, :2], b[:, :2])).clamp(min=0).prod(1)
    )
    return shared / ((a[:, 2:] - a[:, :2]).prod(1) + (b[:, 2:] - b[:, :2]).prod(1) - shared)
