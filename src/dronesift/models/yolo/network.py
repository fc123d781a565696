"""A YOLO from its settings."""

from torch import nn

from dronesift.models.detector import Detector
from dronesift.models.head import AnchorHead
from dronesift.models.yolo.backbones import BACKBONES, Backbone
from dronesift.models.yolo.settings import YoloSettings
from dronesift.models.yolo.stems import FrameStem, WindowStem


def build(settings: YoloSettings, classes: int) -> dict[str, nn.Module]:
    backbone = BACKBONES[settings.backbone](settings.width, settings.depth)
    stem = _stem(backbone, settings)
    head = AnchorHead(backbone.channels, backbone.anchors, classes)
    return {"detector": Detector(stem, backbone, head)}


def _stem(backbone: Backbone, settings: YoloSettings) -> nn.Module:
    if settings.window == 1:
        return FrameStem(backbone.first_layer())
    flow_layer = backbone.first_layer() if settings.input == "flow" else None
    return WindowStem(backbone.first_layer(), flow_layer, settings.window, backbone.stem_channels)
