"""sift's `search` entry. It is apart from the others so that a new default retrains nothing."""

from typing import Annotated

from pydantic import AfterValidator, NonNegativeFloat, PositiveFloat, PositiveInt

from dronesift.common.schema import Share
from dronesift.models.search import SearchSettings


def _from_one(scales: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(sorted({1, *scales}))


class SiftSearchSettings(SearchSettings):
    tracks: bool = True
    gate: bool = True
    min_change: PositiveFloat = 8.0
    noise_factor: PositiveFloat = 2.5
    compare_s: PositiveFloat = 0.06
    background_s: PositiveFloat = 0.4
    creep_s: PositiveFloat = 1.0
    sweep_s: PositiveFloat = 15.0
    disturbed_sweep_s: PositiveFloat = 0.12
    max_wait_s: NonNegativeFloat = 0.6
    busy_px: PositiveFloat = 600_000
    scales: Annotated[tuple[PositiveInt, ...], AfterValidator(_from_one)] = (1, 3, 9)
    min_objectness: Share = 0.04
    int8: bool = True

    @property
    def uses_gpu(self) -> bool:
        return not self.int8

    @property
    def skips_frames(self) -> bool:
        return self.gate
