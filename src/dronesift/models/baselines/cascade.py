"""Cascade R-CNN's heads (Cai and Vasconcelos, 2018): each refines the boxes of the one before."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torchvision.models.detection.roi_heads import RoIHeads, fastrcnn_loss
from torchvision.ops import clip_boxes_to_image

from dronesift.boxes import Size

# The overlap that makes a box an example, how much its shifts are magnified, and its loss's weight.
STAGES = (0.5, 10.0, 1.0), (0.6, 20.0, 0.5), (0.7, 30.0, 0.25)


class AgnosticPredictor(nn.Module):
    """One box for all classes, repeated as torchvision expects it."""

    def __init__(self, inputs: int, classes: int) -> None:
        super().__init__()
        self.logits, self.shifts = nn.Linear(inputs, classes), nn.Linear(inputs, 4)
        nn.init.normal_(self.shifts.weight, std=0.001)  # so that at first it hands boxes on as is
        nn.init.zeros_(self.shifts.bias)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        logits = self.logits(features).float()
        return logits, self.shifts(features).float().repeat(1, logits.shape[1])


class CascadeHeads(nn.Module):
    """It takes the place of Faster R-CNN's `roi_heads`, whose pooling and sampling it keeps."""

    def __init__(
        self, single: RoIHeads, new_head: Callable[[], nn.Module], hidden: int, classes: int
    ) -> None:
        super().__init__()
        self.stages: Any = nn.ModuleList(
            RoIHeads(
                single.box_roi_pool,
                new_head(),
                AgnosticPredictor(hidden, classes),
                fg_iou_thresh=overlap,
                bg_iou_thresh=overlap,
                batch_size_per_image=single.fg_bg_sampler.batch_size_per_image,
                positive_fraction=single.fg_bg_sampler.positive_fraction,
                bbox_reg_weights=(gain, gain, gain / 2, gain / 2),
                score_thresh=single.score_thresh,
                nms_thresh=single.nms_thresh,
                detections_per_img=single.detections_per_img,
            )
            for overlap, gain, _ in STAGES
        )

    def forward(
        self,
        features: dict[str, Tensor],
        boxes: list[Tensor],
        shapes: list[Size],
        targets: list[dict[str, Tensor]] | None = None,
    ) -> tuple[list[dict[str, Tensor]], dict[str, Tensor]]:
        """Detections, or in training losses. `shapes` are heights and widths."""
        losses: dict[str, Tensor] = {}
        votes = []
        for number, (stage, (_, _, weight)) in enumerate(zip(self.stages, STAGES, strict=True)):
            if self.training:
                boxes, _, labels, wanted = stage.select_training_samples(boxes, targets)
            pooled = stage.box_roi_pool(features, boxes, shapes)
            logits, shifts = stage.box_predictor(stage.box_head(pooled))
            votes.append(logits)
            if self.training:
                naming, placing = fastrcnn_loss(logits, shifts, labels, wanted)
                losses |= {f"class {number}": weight * naming, f"box {number}": weight * placing}
            if stage is not self.stages[-1]:
                moved = stage.box_coder.decode(shifts[:, :4].detach(), boxes).reshape(-1, 4)
                boxes = list(map(clip_boxes_to_image, moved.split(list(map(len, boxes))), shapes))
        if self.training:
            return [], losses
        found = stage.postprocess_detections(torch.stack(votes).mean(0), shifts, boxes, shapes)
        names = "boxes", "scores", "labels"
        return [dict(zip(names, each, strict=True)) for each in zip(*found, strict=True)], {}
