"""A model's thresholds: how they are to be chosen, and what they came to."""

from typing import Any, ClassVar

from pydantic import NonNegativeFloat

from dronesift.common.schema import Settings, Share


class ThresholdSettings(Settings):
    score: Share | None = None
    false_alarms_per_hour: NonNegativeFloat = 20.0

    @classmethod
    def migrated(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """params.yaml may have `gate` for any model. It is ignored where there is none."""
        return {key: v for key, v in fields.items() if key != "gate" or key in cls.model_fields}


class Thresholds(Settings):
    """From the validation split."""

    switched_off: ClassVar[dict[str, Any]] = {"gate": None}

    score: Share  # the objectness that makes an event
