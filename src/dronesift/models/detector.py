"""A detector is a stem, a backbone and a head."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import batched_nms

from dronesift.common.settings import STRIDE, ModelSettings
from dronesift.models.backbones import BACKBONES, Backbone
from dronesift.models.head import AnchorHead, Candidates
from dronesift.models.sift import MotionStem, SiftBackbone
from dronesift.models.stems import FrameStem, WindowStem

MAX_CANDIDATES = 2000  # into NMS, whose cost is quadratic
MAX_DETECTIONS = 100


class Detector(nn.Module):
    def __init__(self, stem: nn.Module, backbone: nn.Module, head: AnchorHead) -> None:
        super().__init__()
        self.stem, self.backbone, self.head = stem, backbone, head

    def forward(self, window: Tensor) -> Candidates:
        """`window` is (batch, pictures, 3, h, w) uint8, of any height and width."""
        right, bottom = -window.shape[-1] % STRIDE, -window.shape[-2] % STRIDE
        if right or bottom:
            window = functional.pad(window, (0, right, 0, bottom))
        return self.head(self.backbone(self.stem(window)))


def build_detector(settings: ModelSettings, classes: int) -> Detector:
    backbone: Backbone | SiftBackbone
    stem: nn.Module
    if settings.backbone == "sift":
        backbone = SiftBackbone(settings.width, settings.depth)
        stem = MotionStem(len(settings.offsets), backbone.stem_channels)
    else:
        backbone = BACKBONES[settings.backbone](settings.width, settings.depth)
        stem = _paper_stem(backbone, settings)
    return Detector(stem, backbone, AnchorHead(backbone.channels, backbone.anchors, classes))


def _paper_stem(backbone: Backbone, settings: ModelSettings) -> nn.Module:
    if settings.window == 1:
        return FrameStem(backbone.first_layer())
    flow_layer = backbone.first_layer() if settings.input == "flow" else None
    return WindowStem(backbone.first_layer(), flow_layer, settings.window, backbone.stem_channels)


def select(
    candidates: Candidates, item: int, min_score: float, nms_iou: float
) -> tuple[Tensor, Tensor, Tensor]:
    """Corners, scores and class numbers of one picture of the batch, best first."""
    scores = candidates.objectness[item, :, None].sigmoid() * candidates.classes[item].sigmoid()
    rows, classes = torch.where(scores >= min_score)
    scores, best = scores[rows, classes].topk(min(len(rows), MAX_CANDIDATES))
    boxes, classes = candidates.boxes[item, rows[best]], classes[best]
    kept = batched_nms(boxes, scores, classes, nms_iou)[:MAX_DETECTIONS]
    return boxes[kept], scores[kept], classes[kept]
