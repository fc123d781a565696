"""The model file: safetensors weights with a JSON card. Reading it needs no torch, runs no code."""

import json
from pathlib import Path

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


def write_model_file(path: Path, card: ModelCard, weights: dict[str, Array]) -> None:
    write_bytes(path, save(weights, {CARD_KEY: card.model_dump_json()}))


def read_model_file(path: Path) -> tuple[ModelCard, dict[str, Array]]:
    try:
        with safe_open(path, "numpy") as file:
            fields = json.loads((file.metadata() or {})[CARD_KEY])
            if fields["format_version"] > FORMAT_VERSION:
                raise DronesiftError(f"{path}: written by a newer dronesift. Upgrade to read it.")
            return ModelCard.model_validate(fields), file.get_tensors()
    except (SafetensorError, KeyError, TypeError, json.JSONDecodeError, ValidationError) as error:
        raise DronesiftError(
            f"{path}: not a dronesift model, or a damaged one. Use a file from a project's models/."
        ) from error
