"""The model file: safetensors weights with a JSON card. Reading it needs no torch, runs no code."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import Field, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from dronesift.boxes import Array
from dronesift.common.errors import DronesiftError
from dronesift.common.files import write_bytes
from dronesift.common.settings import (
    FlowSettings,
    ModelSettings,
    SearchSettings,
    Settings,
    Thresholds,
)

FORMAT_VERSION = 1
CARD_KEY = "dronesift"
INT8_KEY = "int8.onnx"
SHIPPED = Path(__file__).parent / "sift.safetensors"  # docs/model-card.md describes it


class ModelCard(Settings):
    format_version: int = FORMAT_VERSION
    classes: list[str] = Field(min_length=1)
    model: ModelSettings
    flow: FlowSettings | None = None
    search: SearchSettings = SearchSettings()
    # Each predictor loss at evenly spaced quantiles of drone-free training footage.
    normal_losses: dict[str, list[float]] = Field(default_factory=dict)
    thresholds: Thresholds | None = None  # evaluation adds them

    @property
    def delay_frames(self) -> int:
        """How many later frames an answer waits for."""
        tracked = self.model.backbone == "sift" and self.search.tracks
        return self.model.offsets[-1] + tracked * self.search.delay_frames


@dataclass(frozen=True)
class StoredModel:
    card: ModelCard
    weights: dict[str, Array]
    int8: bytes | None = None  # sift's network once more, as a quantised ONNX graph

    def with_card(self, **changes: Any) -> Self:
        return replace(self, card=self.card.model_copy(update=changes))

    def save(self, path: Path) -> None:
        graph = {INT8_KEY: np.frombuffer(self.int8, np.uint8)} if self.int8 else {}
        write_bytes(path, save(self.weights | graph, {CARD_KEY: self.card.model_dump_json()}))


def load_model(path: Path = SHIPPED) -> StoredModel:
    cure = "Use a file from a project's models/."
    if not path.is_file():
        raise DronesiftError(f"{path}: no such model file. {cure}")
    try:
        with safe_open(path, "numpy") as file:
            fields = json.loads((file.metadata() or {})[CARD_KEY])
            if fields["format_version"] > FORMAT_VERSION:
                raise DronesiftError(f"{path}: written by a newer dronesift. Upgrade to read it.")
            card, weights = ModelCard.model_validate(fields), file.get_tensors()
    except (SafetensorError, KeyError, TypeError, json.JSONDecodeError, ValidationError) as error:
        raise DronesiftError(f"{path}: not a dronesift model, or a damaged one. {cure}") from error
    graph = weights.pop(INT8_KEY, None)
    return StoredModel(card, weights, None if graph is None else graph.tobytes())
