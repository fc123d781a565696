"""`split` in params.yaml."""

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from dronesift.common.schema import Settings


class SplitSettings(Settings):
    by: str = "clip"
    ratios: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (7, 2, 1)
    seed: NonNegativeInt = 0
    guard_frames: PositiveInt = 18
