"""The model file, as training leaves it: safetensors with a JSON card. Reading it runs no code."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

import numpy as np
from pydantic import Field, PositiveFloat, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from dronesift.boxes import Array
from dronesift.common.errors import DronesiftError
from dronesift.common.files import digest, write_bytes
from dronesift.common.schema import Settings
from dronesift.flow.settings import FlowSettings
from dronesift.models.families import AnyModelSettings

FORMAT_VERSION = 2
CARD_KEY = "dronesift"
INT8_KEY = "int8.onnx"
CLASSIFIER = "classifier."  # starts the names of its tensors
SHIPPED = Path(__file__).parent / "sift.safetensors"  # docs/model-card.md describes it


class TrainingCard(Settings):
    """What training decides. It knows nothing of how the model will be run."""

    format_version: int = FORMAT_VERSION
    classes: tuple[str, ...] = Field(min_length=1)
    model: AnyModelSettings
    flow: FlowSettings | None = None
    # The unit of `model.offsets`. Version 1 did not store it, and takes each video's own.
    frame_step_s: PositiveFloat | None = None
    # For a gate that learns: each loss at evenly spaced quantiles of drone-free training footage.
    normal_losses: dict[str, list[float]] = Field(default_factory=dict)


Card = TypeVar("Card", bound=TrainingCard, covariant=True)


@dataclass(frozen=True)
class ModelFile(Generic[Card]):
    card: Card
    weights: dict[str, Array]
    int8: bytes | None = None  # the network once more, as a quantised ONNX graph
    # The track classifier, if it has one: its weights, its `head`, and its features as `onnx`.
    classifier: dict[str, Array] = field(default_factory=dict)

    def with_card(self, **changes: Any) -> Self:
        return replace(self, card=self.card.model_copy(update=changes))

    @cached_property
    def search_digest(self) -> str:
        """Of every tensor that a search needs but the classifier's last layer."""
        tensors = [self.weights[name] for name in sorted(self.weights)]
        return digest(_digest(*tensors, self.int8 or b""), self.features_digest)

    @cached_property
    def features_digest(self) -> str:
        return _digest(self.classifier["onnx"]) if self.classifier else ""

    @cached_property
    def head_digest(self) -> str:
        return _digest(self.classifier["head"]) if self.classifier else ""

    def save(self, path: Path) -> None:
        graph = {INT8_KEY: np.frombuffer(self.int8, np.uint8)} if self.int8 else {}
        classifier = {CLASSIFIER + name: tensor for name, tensor in self.classifier.items()}
        write_bytes(
            path, save(self.weights | graph | classifier, {CARD_KEY: self.card.model_dump_json()})
        )


def _digest(*contents: Array | bytes) -> str:
    return digest(*(hashlib.sha256(np.asarray(each).tobytes()).hexdigest() for each in contents))


def read_model_file(path: Path, kind: type[Card]) -> ModelFile[Card]:
    """With as much of its card as `kind` has."""
    cure = "Use a file from a project's models/."
    if not path.is_file():
        raise DronesiftError(f"{path}: no such model file. {cure}")
    try:
        with safe_open(path, "numpy") as file:
            fields = json.loads((file.metadata() or {})[CARD_KEY])
            if fields["format_version"] > FORMAT_VERSION:
                raise DronesiftError(f"{path}: written by a newer dronesift. Upgrade to read it.")
            fields = {key: fields[key] for key in kind.model_fields if key in fields}
            card, weights = kind.model_validate(fields), file.get_tensors()
    except (SafetensorError, KeyError, TypeError, json.JSONDecodeError, ValidationError) as error:
        raise DronesiftError(f"{path}: not a dronesift model, or a damaged one. {cure}") from error
    graph = weights.pop(INT8_KEY, None)
    card = card.model_copy(update={"format_version": FORMAT_VERSION})
    names = [name for name in weights if name.startswith(CLASSIFIER)]
    classifier = {name.removeprefix(CLASSIFIER): weights.pop(name) for name in names}
    return ModelFile(card, weights, None if graph is None else graph.tobytes(), classifier)


def save_classifier(path: Path, tensors: dict[str, Array]) -> None:
    write_bytes(path, save(tensors, {CARD_KEY: json.dumps({"format_version": FORMAT_VERSION})}))
