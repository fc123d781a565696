"""`search.events` in params.yaml."""

from pydantic import NonNegativeFloat, PositiveFloat

from dronesift.common.schema import Settings, Share

MIN_LENGTH_S = 0.25  # in sight, unless a scan is given another


class EventSettings(Settings):
    keep_score: Share = 0.1
    max_gap_s: PositiveFloat = 2.0
    target_chance: Share = 0.65
    unknown_chance: Share = 0.3
    target_s: NonNegativeFloat = 1.0
    unknown_s: NonNegativeFloat = 0.5
