"""torchvision's Faster R-CNN and SSD, from scratch, with the methods of `Detector`."""

from torch import Tensor, nn
from torchvision.models import detection
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead

from dronesift.models.blocks import scaled
from dronesift.models.detector import MAX_DETECTIONS, Found
from dronesift.models.losses import IGNORED, Losses


class UnitRange(nn.Module):
    def forward(self, window: Tensor) -> Tensor:
        return window[:, 0] / 255


class Baseline(nn.Module):
    """torchvision's class 0 is the background. It has no ignored regions: they count as that."""

    def __init__(self, network: nn.Module, selector: nn.Module) -> None:
        super().__init__()
        self.stem, self.network = UnitRange(), network
        self._limits = vars(selector)  # of the part that does the NMS
        self._limits["detections_per_img"] = MAX_DETECTIONS

    def losses(self, window: Tensor, targets: Tensor, kind: str) -> Losses:
        """Each has losses of its own, so `kind` goes unused."""
        real = targets[targets[:, 1] != IGNORED]
        by_item = [real[real[:, 0] == item] for item in range(len(window))]
        wanted = [{"boxes": rows[:, 2:], "labels": rows[:, 1].long() + 1} for rows in by_item]
        means = self.network(list(self.stem(window)), wanted)
        return Losses({name: mean * len(window) for name, mean in means.items()}, len(window))

    def detect(self, features: Tensor, min_score: float, nms_iou: float) -> list[Found]:
        self._limits.update(score_thresh=min_score, nms_thresh=nms_iou)
        found = self.network(list(features))
        return [Found(f["boxes"].float(), f["scores"].float(), f["labels"] - 1) for f in found]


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
    return Baseline(network, network.roi_heads)


def ssd(width: float, depth: float, classes: int) -> Baseline:
    """SSD300 on VGG-16, which comes in one size."""
    network = detection.ssd300_vgg16(weights=None, weights_backbone=None, num_classes=classes + 1)
    # Its default leaves pixels unscaled, for the sake of pretrained weights.
    network.transform.image_std = [0.25] * 3
    return Baseline(network, network)


BASELINES = {"faster_rcnn": faster_rcnn, "ssd": ssd}
