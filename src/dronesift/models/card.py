"""A model that is ready to run: its weights, and every setting that shapes its results."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import Field, SerializeAsAny, ValidationInfo, field_validator
from safetensors.numpy import load_file

from dronesift.models.families import as_familys, family_of
from dronesift.models.search import SearchSettings
from dronesift.models.thresholds import Thresholds
from dronesift.models.weights import SHIPPED, ModelFile, TrainingCard, read_model_file


class ModelCard(TrainingCard):
    search: SerializeAsAny[SearchSettings] = Field(default={}, validate_default=True)
    thresholds: SerializeAsAny[Thresholds] | None = None  # evaluation adds them

    def delay_s(self, step_s: float) -> float:
        """How much later footage an answer waits for, in a video with that step between frames."""
        reach_s = self.model.offsets[-1] * (self.frame_step_s or step_s)
        return reach_s + self.search.tracks * self.search.delay_s

    @field_validator("search", "thresholds", mode="before")
    @classmethod
    def _of_its_family(cls, fields: Any, info: ValidationInfo) -> Any:
        if info.field_name == "search" and info.data.get("format_version") == 1:
            fields = _version_1_search(fields, info)
        return as_familys(str(info.field_name), fields, info)


def _version_1_search(fields: Any, info: ValidationInfo) -> Any:
    """Every card had the region gate's settings, which the other families ignored."""
    used = "model" in info.data and "gate" in family_of(info.data["model"]).search.model_fields
    return fields if used else {}


StoredModel = ModelFile[ModelCard]


def load_model(path: Path = SHIPPED) -> StoredModel:
    return read_model_file(Path(path), ModelCard)


def runnable(trained: ModelFile[TrainingCard], **settings: Any) -> StoredModel:
    """With the default search, unless `settings` has one."""
    return ModelFile(
        ModelCard(**dict(trained.card) | settings),
        trained.weights,
        trained.int8,
        trained.classifier,
    )


def assembled(data: Path, key: str, search: SearchSettings) -> StoredModel:
    """A project's model, from what its training stages left in `data`."""
    detector = load_model(data / f"weights/{key}.safetensors").with_card(search=search)
    return replace(detector, classifier=load_file(data / f"classifiers/{key}.safetensors"))
