"""`search.tracker` in params.yaml. Times are in seconds, and lengths in object or picture sizes."""

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from dronesift.common.schema import Settings, Share


class TrackerSettings(Settings):
    # Motion
    position_noise: PositiveFloat = 0.1  # object sizes
    first_speed: PositiveFloat = 0.5  # picture diagonals a second, before any is measured
    agility: PositiveFloat = 4.0  # object sizes a second, by which speed may change in a second
    turning: NonNegativeFloat = 1.0  # and shares of the speed itself
    max_repeat_s: NonNegativeFloat = 0.55  # for which a recorder may repeat one picture
    # Association
    min_likelihood: PositiveFloat = 0.005
    max_gap_s: PositiveFloat = 2.0
    # Evidence
    memory_s: PositiveFloat = 1.2  # of objectness
    size_memory_s: PositiveFloat = 1.0
    class_memory_s: PositiveFloat = 16.0
    confirm_s: PositiveFloat = 0.4
    confirm_looks: PositiveInt = 3
    max_fill_s: NonNegativeFloat = 0.5
    # Where to look
    glance_objectness: Share = 0.15
    follow_objectness: Share = 0.4
    follow_target_score: Share = 0.08
    trial_s: NonNegativeFloat = 1.5  # for a promising track to show that it moves
    rest_s: NonNegativeFloat = 0.4
    pursue_s: NonNegativeFloat = 0.8
    coast_s: NonNegativeFloat = 0.055
    crowd: PositiveInt = 40  # tracks and marks, from which on only the promising are kept up
    max_glances: PositiveInt = 8  # at new tracks in a frame, in a crowd


class NamingSettings(Settings):
    """`search.naming`: how the track classifier is used, where a model has one."""

    min_objectness: Share = 0.1
    closely_s: NonNegativeFloat = 1.5  # of a track's life, in which one burst follows another
    pause_s: NonNegativeFloat = 0.4  # between bursts after that
    memory_s: PositiveFloat = 16.0
    detector_weight: NonNegativeFloat = 0.5
    fixed_within: NonNegativeFloat = 0.03  # object sizes
    near: NonNegativeFloat = 10.0  # object sizes
    among: PositiveInt = 3  # fixed marks that near, among which it must move further:
    fixed_among: NonNegativeFloat = 0.25
    fixed_s: PositiveFloat = 2.0
    drift: PositiveFloat = 1.5  # times that, by which it may instead drift at any speed
    fixed_odds: PositiveFloat = 0.01
    fixed_target_odds: PositiveFloat = 0.1
