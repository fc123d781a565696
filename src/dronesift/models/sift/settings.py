"""sift's `model` and `train` entries."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from dronesift.models.settings import ModelSettings, TrainSettings
from dronesift.models.weights import SHIPPED

FROM_SCRATCH = {"steps": 22_000, "learning_rate": 0.003}
# Short and gentle. Rendered samples rehearse the classes that a site has no labels for.
FINE_TUNING = {"steps": 500, "learning_rate": 0.0002, "rendered_share": 0.45, "camera_share": 0.4}


class SiftSettings(ModelSettings):
    stabilised: ClassVar[bool] = True

    backbone: Literal["sift"] = "sift"
    input: Literal["frames"] = "frames"
    resize: None = None
    taps: tuple[Annotated[int, Field(ge=1, le=31)], ...] = ()

    @property
    def offsets(self) -> list[int]:
        after = sorted(set(self.taps))
        return [*(-offset for offset in reversed(after)), 0, *after]


class SiftTrainSettings(TrainSettings):
    pretrained: bool | Path = False

    @classmethod
    def migrated(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """The keys that are left out, or null, depend on where it starts from."""
        stated = {k: v for k, v in fields.items() if v is not None or k not in FINE_TUNING}
        if not fields.get("pretrained"):
            return stated if stated.get("epochs") or "steps" in stated else FROM_SCRATCH | stated
        return FINE_TUNING | ({"steps": None} if stated.get("epochs") else {}) | stated

    @property
    def starting_model(self) -> Path | None:
        return SHIPPED if self.pretrained is True else self.pretrained or None
