"""torchvision's Faster R-CNN and SSD, from scratch, with the methods of `Detector`."""

from torch import Tensor, nn
from torch.nn import functional
from torchvision.models import detection
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.ops import box_iou, nms

from dronesift.models.baselines.settings import BaselineSettings
from dronesift.models.blocks import scaled
from dronesift.models.detector import MAX_DETECTIONS, Found
from dronesift.models.losses import IGNORED, Losses


class UnitRange(nn.Module):
    def forward(self, window: Tensor) -> Tensor:
        return window[:, 0] / 255


class Baseline(nn.Module):
    """torchvision's class 0 is the background. It has no ignored regions: they count as that."""

    def __init__(self, network: nn.Module, selector: nn.Module, classes: int) -> None:
        super().__init__()
        self.stem, self.network, self.classes = UnitRange(), network, classes
        self._limits = vars(selector)  # of the part that does the NMS
        self._limits["detections_per_img"] = MAX_DETECTIONS

    def losses(self, window: Tensor, targets: Tensor, kind: str, min_quality: float = 0) -> Losses:
        """Each has losses of its own, so the last two go unused."""
        real = targets[targets[:, 1] != IGNORED]
        by_item = [real[real[:, 0] == item] for item in range(len(window))]
        wanted = [{"boxes": rows[:, 2:6], "labels": rows[:, 1].long() + 1} for rows in by_item]
        means = self.network(list(self.stem(window)), wanted)
        return Losses({name: mean * len(window) for name, mean in means.items()}, len(window))

    def detect(self, features: Tensor, min_score: float, nms_iou: float) -> list[Found]:
        self._limits.update(score_thresh=min_score, nms_thresh=nms_iou)
        return [self._objects(found, nms_iou) for found in self.network(list(features))]

    def _objects(self, found: dict[str, Tensor], nms_iou: float) -> Found:
        """torchvision gives an object a box for each class that it may be."""
        boxes, scores = found["boxes"].float(), found["scores"].float()
        kept = nms(boxes, scores, nms_iou)
        by_class = functional.one_hot(found["labels"] - 1, self.classes) * scores[:, None]
        same = box_iou(boxes[kept], boxes) > nms_iou
        same[range(len(kept)), kept] = True
        chances = same.float() @ by_class
        return Found(boxes[kept], chances.sum(1).clamp(max=1), functional.normalize(chances, 1))


def faster_rcnn(width: float, depth: float, classes: int) -> Baseline:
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
    network = detection.FasterRCNN(
        backbone,
        # Half its usual anchors: the smallest would be larger than most targets.
        rpn_anchor_generator=AnchorGenerator([[16 << n] for n in range(5)], [[0.5, 1, 2]] * 5),
        box_head=TwoMLPHead(channels * 7 * 7, hidden),
        box_predictor=FastRCNNPredictor(hidden, classes + 1),
        box_batch_size_per_image=scaled(512, width),
        rpn_post_nms_top_n_train=scaled(2000, width),
        rpn_post_nms_top_n_test=scaled(1000, width),
    )
    # It would scale every picture to 800 px. Here, `model.resize` alone decides that.
    network.transform.resize = lambda picture, target: (picture, target)
    return Baseline(network, network.roi_heads, classes)


def ssd(width: float, depth: float, classes: int) -> Baseline:
    """SSD300 on VGG-16, which comes in one size."""
    network = detection.ssd300_vgg16(weights=None, weights_backbone=None, num_classes=classes + 1)
    # Its default leaves pixels unscaled, for the sake of pretrained weights.
    network.transform.image_std = [0.25] * 3
    return Baseline(network, network, classes)


def build(settings: BaselineSettings, classes: int) -> dict[str, nn.Module]:
    baseline = {"faster_rcnn": faster_rcnn, "ssd": ssd}[settings.backbone]
    return {"detector": baseline(settings.width, settings.depth, classes)}
