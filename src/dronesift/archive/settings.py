"""A scan's own options. The rest of what shapes its results is in the model file."""

from pydantic import NonNegativeFloat

from dronesift.common.schema import Settings, Share
from dronesift.events.settings import MIN_LENGTH_S
from dronesift.events.zones import Mask


class ScanSettings(Settings):
    min_score: Share = 0
    min_length_s: NonNegativeFloat = MIN_LENGTH_S
    ignore: tuple[Mask, ...] = ()
