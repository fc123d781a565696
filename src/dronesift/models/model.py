"""A card's networks, built and loaded."""

from pathlib import Path
from typing import Self

import torch
from torch import nn

from dronesift.common.errors import DronesiftError
from dronesift.models.card import ModelCard, read_model_file, write_model_file
from dronesift.models.detector import build_detector
from dronesift.models.device import best_device
from dronesift.models.head import BOX_FIELDS
from dronesift.models.predictor import Predictor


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

    def save(self, path: Path) -> None:
        weights = {name: t.cpu().contiguous().numpy() for name, t in self.state_dict().items()}
        write_model_file(path, self.card, weights)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Ready to predict, on the best device."""
        card, weights = read_model_file(path)
        model = cls(card)
        try:
            model.load_state_dict(
                {name: torch.from_numpy(array) for name, array in weights.items()}
            )
        except RuntimeError as error:
            raise DronesiftError(
                f"{path}: the weights do not fit the card. Train it again."
            ) from error
        return model.to(best_device()).eval()

    def start_from(self, other: "Model") -> None:
        """Take another model's weights. Classes carry over by name, and new ones start fresh."""
        if other.card.model != self.card.model:
            shape = other.card.model.model_dump_json(exclude_defaults=True)
            raise DronesiftError(
                f"params.yaml: `pretrained` needs the shipped model's settings: {shape}"
            )
        ours, theirs = self.state_dict(), other.state_dict()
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
                weights[to :: self.detector.head.fields] = theirs[name][
                    source :: other.detector.head.fields
                ]
