"""The baselines, from torchvision's parts and from scratch, with the methods of `Detector`."""

from collections.abc import Callable
from functools import partial

from torch import Tensor, nn
from torch.nn import functional
from torch.utils._pytree import tree_map_only
from torchvision.models import detection
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.ops import box_iou, nms

from dronesift.models.baselines import efficientdet as parts
from dronesift.models.baselines.cascade import CascadeHeads
from dronesift.models.baselines.settings import BaselineSettings
from dronesift.models.blocks import scaled
from dronesift.models.detector import MAX_DETECTIONS, Found
from dronesift.models.losses import IGNORED, Losses


class UnitRange(nn.Module):
    def forward(self, window: Tensor) -> Tensor:
        return window[:, 0] / 255


class Baseline(nn.Module):
    """torchvision has no ignored regions: they count as background."""

    def __init__(
        self, network: nn.Module, selector: nn.Module, classes: int, first_class: int = 1
    ) -> None:
        """Most of its networks keep class 0 for the background."""
        super().__init__()
        self._first_class = first_class
        # Anchors and boxes take the type of what these give. bfloat16 is 8 px coarse at 1920.
        for name, part in network.named_modules():
            if name in ("backbone", "head", "rpn.head", "roi_heads.box_predictor"):
                part.register_forward_hook(_in_float32)
        self.stem, self.network, self.classes = UnitRange(), network, classes
        self._limits = vars(selector)  # of the part that does the NMS
        self._limits["detections_per_img"] = MAX_DETECTIONS

    def losses(self, window: Tensor, targets: Tensor, kind: str, min_quality: float = 0) -> Losses:
        """Each has losses of its own, so the last two go unused."""
        real = targets[targets[:, 1] != IGNORED]
        by_item = [real[real[:, 0] == item] for item in range(len(window))]
        wanted = [
            {"boxes": rows[:, 2:6], "labels": rows[:, 1].long() + self._first_class}
            for rows in by_item
        ]
        means = self.network(list(self.stem(window)), wanted)
        return Losses({name: mean * len(window) for name, mean in means.items()}, len(window))

    def detect(self, features: Tensor, min_score: float, nms_iou: float) -> list[Found]:
        self._limits.update(score_thresh=min_score, nms_thresh=nms_iou)
        return [
            objects(f["boxes"], f["scores"], f["labels"] - self._first_class, self.classes, nms_iou)
            for f in self.network(list(features))
        ]


def objects(
    corners: Tensor, scores: Tensor, numbers: Tensor, classes: int, nms_iou: float
) -> Found:
    """From a detector that gives an object a box for each class that it may be."""
    corners, scores = corners.float(), scores.float()
    kept = nms(corners, scores, nms_iou)
    by_class = functional.one_hot(numbers, classes) * scores[:, None]
    same = box_iou(corners[kept], corners) > nms_iou
    same[range(len(kept)), kept] = True
    chances = (same.float() @ by_class).float()
    return Found(corners[kept], chances.sum(1).clamp(max=1), functional.normalize(chances, 1))


def _in_float32(module: nn.Module, inputs: object, outputs: object) -> object:
    return tree_map_only(Tensor, Tensor.float, outputs)


def _unscaled(network: nn.Module) -> None:
    """It would scale every picture to 800 px. Here, `model.resize` alone decides that."""
    vars(network.transform)["resize"] = lambda picture, target: (picture, target)


def rcnn(width: float, depth: float, classes: int, cascade: bool = False) -> Baseline:
    """Width 1 and depth 1 make torchvision's ResNet-50 FPN. A lesser depth takes ResNet-18."""
    channels, hidden = scaled(256, width), scaled(1024, width)
    backbone = resnet_fpn_backbone(
        backbone_name="resnet50" if depth >= 1 else "resnet18",
        weights=None,
        norm_layer=nn.BatchNorm2d,
        trainable_layers=5,
    )
    inputs = [block[0].in_channels for block in backbone.fpn.inner_blocks]
    backbone.fpn = type(backbone.fpn)(inputs, channels, backbone.fpn.extra_blocks)
    backbone.out_channels = channels
    new_head = partial(TwoMLPHead, channels * 7 * 7, hidden)
    network = detection.FasterRCNN(
        backbone,
        # Half its usual anchors: the smallest would be larger than most targets.
        rpn_anchor_generator=AnchorGenerator([[16 << n] for n in range(5)], [[0.5, 1, 2]] * 5),
        box_head=new_head(),
        box_predictor=FastRCNNPredictor(hidden, classes + 1),
        box_batch_size_per_image=scaled(512, width),
        rpn_post_nms_top_n_train=scaled(2000, width),
        rpn_post_nms_top_n_test=scaled(1000, width),
    )
    _unscaled(network)
    if not cascade:
        return Baseline(network, network.roi_heads, classes)
    network.roi_heads = CascadeHeads(network.roi_heads, new_head, hidden, classes + 1)
    return Baseline(network, network.roi_heads.stages[-1], classes)


def efficientdet(width: float, depth: float, classes: int) -> Baseline:
    """Width 1 and depth 1 make D0, and depth 1.1 makes D1."""
    channels, layers = (88, 4) if depth > 1 else (64, 3)
    backbone = parts.Backbone(width, depth, scaled(channels, width), layers)
    # Half its usual anchors, as for Faster R-CNN.
    sizes = [[16 * 2 ** (level + n / 3) for n in range(3)] for level in range(parts.LEVELS)]
    anchors = AnchorGenerator(sizes, [[0.5, 1, 2]] * parts.LEVELS)
    head = parts.Head(backbone.out_channels, anchors.num_anchors_per_location()[0], classes)
    network = detection.RetinaNet(backbone, classes, anchor_generator=anchors, head=head)
    _unscaled(network)
    return Baseline(network, network, classes, first_class=0)


def ssd(width: float, depth: float, classes: int) -> Baseline:
    """SSD300 on VGG-16, which comes in one size."""
    network = detection.ssd300_vgg16(weights=None, weights_backbone=None, num_classes=classes + 1)
    # Its default leaves pixels unscaled, for the sake of pretrained weights.
    network.transform.image_std = [0.25] * 3
    return Baseline(network, network, classes)


BASELINES: dict[str, Callable[[float, float, int], Baseline]] = {
    "faster_rcnn": rcnn,
    "cascade_rcnn": partial(rcnn, cascade=True),
    "efficientdet": efficientdet,
    "ssd": ssd,
}


def build(settings: BaselineSettings, classes: int) -> dict[str, nn.Module]:
    return {"detector": BASELINES[settings.backbone](settings.width, settings.depth, classes)}
