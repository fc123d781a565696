"""A detector is a stem, a backbone and a head."""

from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn
from torchvision.ops import batched_nms

from dronesift.models.head import AnchorHead, Candidates
from dronesift.models.losses import Losses, detection_loss

MAX_CANDIDATES = 2000  # into NMS, whose cost is quadratic
MAX_DETECTIONS = 100


class Found(NamedTuple):
    """In one picture, best first."""

    corners: Tensor
    scores: Tensor
    classes: Tensor


class Detector(nn.Module):
    def __init__(self, stem: nn.Module, backbone: nn.Module, head: AnchorHead) -> None:
        super().__init__()
        self.stem, self.backbone, self.head = stem, backbone, head

    def forward(self, window: Tensor) -> Candidates:
        """`window` is (batch, pictures, 3, h, w) uint8, of any height and width."""
        return self.head(self.backbone(self.stem(window)))

    def losses(self, window: Tensor, targets: Tensor, kind: Literal["varifocal", "bce"]) -> Losses:
        return detection_loss(self(window), targets, kind)

    def detect(self, features: Tensor, min_score: float, nms_iou: float) -> list[Found]:
        """From what the stem gives, since a stream has a cheaper way to get that."""
        candidates = self.head(self.backbone(features))
        return [select(candidates, item, min_score, nms_iou) for item in range(len(features))]


def select(candidates: Candidates, item: int, min_score: float, nms_iou: float) -> Found:
    scores = candidates.objectness[item, :, None].sigmoid() * candidates.classes[item].sigmoid()
    rows, classes = torch.where(scores >= min_score)
    scores, best = scores[rows, classes].topk(min(len(rows), MAX_CANDIDATES))
    boxes, classes = candidates.boxes[item, rows[best]], classes[best]
    kept = batched_nms(boxes, scores, classes, nms_iou)[:MAX_DETECTIONS]
    return Found(boxes[kept], scores[kept], classes[kept])
