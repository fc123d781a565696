"""`sample` in params.yaml."""

from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveInt

from dronesift.common.schema import Resolution, Settings


class SampleSettings(Settings):
    seed: NonNegativeInt = 0
    clips: PositiveInt = 30
    frames: Annotated[int, Field(ge=30)] = 300
    size: Resolution = (256, 160)
