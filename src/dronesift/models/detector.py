"""A detector is a stem, a backbone and a head."""

from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import nms

from dronesift.models.head import AnchorHead, Candidates
from dronesift.models.losses import Losses, detection_loss

MAX_CANDIDATES = 2000  # into NMS, whose cost is quadratic
MAX_DETECTIONS = 100


class Found(NamedTuple):
    """The objects in one picture, surest first."""

    corners: Tensor  # (n, 4)
    objectness: Tensor  # (n,)
    probabilities: Tensor  # (n, classes)


class Detector(nn.Module):
    def __init__(self, stem: nn.Module, backbone: nn.Module, head: AnchorHead) -> None:
        super().__init__()
        self.stem, self.backbone, self.head = stem, backbone, head

    def forward(self, window: Tensor) -> Candidates:
        """`window` is (batch, pictures, 3, h, w) uint8, of any height and width."""
        return self.head(self.backbone(self.stem(window)))

    def losses(
        self,
        window: Tensor,
        targets: Tensor,
        kind: Literal["varifocal", "bce"],
        min_quality: float = 0,
    ) -> Losses:
        return detection_loss(self(window), targets, kind, min_quality)

    def detect(self, features: Tensor, min_score: float, nms_iou: float) -> list[Found]:
        """From what the stem gives, since a stream has a cheaper way to get that."""
        candidates = self.head(self.backbone(features))
        return [select(candidates, item, min_score, nms_iou) for item in range(len(features))]


def select(candidates: Candidates, item: int, min_score: float, nms_iou: float) -> Found:
    objectness = candidates.objectness[item].sigmoid()
    (rows,) = torch.where(objectness >= min_score)
    rows = rows[objectness[rows].topk(min(len(rows), MAX_CANDIDATES)).indices]
    rows = rows[nms(candidates.boxes[item, rows], objectness[rows], nms_iou)[:MAX_DETECTIONS]]
    chances = candidates.classes[item, rows].sigmoid() + 1e-9
    return Found(candidates.boxes[item, rows], objectness[rows], functional.normalize(chances, 1))
