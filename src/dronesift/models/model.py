"""A card's networks, built and loaded."""

from typing import Self

import torch
from torch import nn

from dronesift.common.errors import DronesiftError
from dronesift.common.settings import ModelSettings
from dronesift.models.backbones import BACKBONES, Backbone
from dronesift.models.baselines import BASELINES, Baseline
from dronesift.models.blocks import ConvBlock
from dronesift.models.card import ModelCard, StoredModel
from dronesift.models.detector import Detector
from dronesift.models.device import best_device
from dronesift.models.head import BOX_FIELDS, AnchorHead
from dronesift.models.predictor import Predictor
from dronesift.models.sift import MotionStem, SiftBackbone
from dronesift.models.stems import FrameStem, WindowStem


def build_detector(settings: ModelSettings, classes: int) -> Detector | Baseline:
    if baseline := BASELINES.get(settings.backbone):
        return baseline(settings.width, settings.depth, classes)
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


class Model(nn.Module):
    def __init__(self, card: ModelCard) -> None:
        super().__init__()
        self.card = card
        self.detector = build_detector(card.model, len(card.classes))
        self.predictor = Predictor(card.model.predictor) if card.model.predictor else None
        self.to(memory_format=torch.channels_last)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def stored(self) -> StoredModel:
        weights = {name: t.cpu().contiguous().numpy() for name, t in self.state_dict().items()}
        return StoredModel(self.card, weights)

    @classmethod
    def of(cls, stored: StoredModel) -> Self:
        model = cls(stored.card)
        try:
            model.load_state_dict({n: torch.from_numpy(w) for n, w in stored.weights.items()})
        except RuntimeError as error:
            raise DronesiftError(
                "The model's weights do not fit its card. Train it again."
            ) from error
        return model.eval()

    @classmethod
    def ready(cls, stored: StoredModel, device: torch.device | None = None) -> Self:
        """For predicting only: by default on the best device, with BatchNorm folded away."""
        model = cls.of(stored).requires_grad_(False)
        for block in [module for module in model.modules() if isinstance(module, ConvBlock)]:
            block.fold()
        return model.to(device or best_device()).to(memory_format=torch.channels_last)

    def start_from(self, other: "Model") -> None:
        """Take another model's weights. Classes carry over by name, and new ones start fresh."""
        if other.card.model != self.card.model:
            shape = other.card.model.model_dump_json(exclude_defaults=True)
            raise DronesiftError(
                f"params.yaml: `pretrained` needs the shipped model's settings: {shape}"
            )
        ours, theirs = self.state_dict(), other.state_dict()
        our_fields, their_fields = (BOX_FIELDS + len(m.card.classes) for m in (self, other))
        fields = [(n, n) for n in range(BOX_FIELDS)] + [
            (BOX_FIELDS + number, BOX_FIELDS + other.card.classes.index(name))
            for number, name in enumerate(self.card.classes)
            if name in other.card.classes
        ]
        for name, weights in ours.items():
            if not name.startswith("detector.head."):
                weights.copy_(theirs[name])
                continue
            for to, source in fields:  # each anchor has a run of fields
                weights[to::our_fields] = theirs[name][source::their_fields]
