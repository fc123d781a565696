"""`classifier` in params.yaml."""

from typing import Annotated

from pydantic import Field

from dronesift.common.schema import Share
from dronesift.models.settings import Multiplier, Schedule


class ClassifierSettings(Schedule):
    samples: Annotated[int, Field(ge=1, le=2_000_000)] = 100_000  # each takes 6 KB of memory
    width: Multiplier = 1.0
    rendered_share: Share = 0.5
    camera_share: Share = 0.6
    clutter_share: Share = 0.25
    class_balance: Share = 0.7
    mined_share: Share = 0.05
