"""A card's networks, built and loaded."""

from typing import Any, Self

import torch
from torch import nn

from dronesift.common.errors import DronesiftError
from dronesift.models.blocks import ConvBlock
from dronesift.models.device import best_device
from dronesift.models.weights import ModelFile, TrainingCard


class Model(nn.Module):
    """A family may have other networks beside the detector."""

    detector: Any  # `Detector`, or one with its methods

    def __init__(self, card: TrainingCard) -> None:
        super().__init__()
        self.card = card
        networks = card.model.part("network").build(card.model, len(card.classes))
        for name, network in networks.items():
            self.add_module(name, network)
        self.to(memory_format=torch.channels_last)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def stored(self) -> ModelFile[TrainingCard]:
        weights = {name: t.cpu().contiguous().numpy() for name, t in self.state_dict().items()}
        return ModelFile(self.card, weights)

    @classmethod
    def of(cls, stored: ModelFile[TrainingCard]) -> Self:
        model = cls(stored.card)
        try:
            model.load_state_dict({n: torch.from_numpy(w) for n, w in stored.weights.items()})
        except RuntimeError as error:
            raise DronesiftError(
                "The model's weights do not fit its card. Train it again."
            ) from error
        return model.eval()

    @classmethod
    def ready(cls, stored: ModelFile[TrainingCard], device: torch.device | None = None) -> Self:
        """For predicting only: by default on the best device, with BatchNorm folded away."""
        model = cls.of(stored).requires_grad_(False)
        for block in [module for module in model.modules() if isinstance(module, ConvBlock)]:
            block.fold()
        return model.to(device or best_device()).to(memory_format=torch.channels_last)
