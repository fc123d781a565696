"""Which sighting continues which track: the one rule by which anything is linked."""

import math
from collections.abc import Sequence

import numpy as np

from dronesift.boxes import Array, Size
from dronesift.common.kernels import kernel
from dronesift.tracking.track import Sighting, Track

REPEAT_CHANCE = 0.2
LOST_S = 0.5  # a track that has been missed for this long is 1/e as likely to come back
OBJECTNESS_SPREAD, SIZE_SPREAD = 0.3, 0.5  # between sightings of one object; size as a log


def associate(
    tracks: Sequence[Track], sightings: Sequence[Sighting], picture: Size
) -> dict[int, int]:
    """For each sighting that continues a track, the position of that track. Likeliest first."""
    if not (tracks and sightings):
        return {}
    times = {sighting.time_s for sighting in sightings}
    ratios = np.zeros((len(tracks), len(sightings)))
    for time_s in times:
        now = [n for n, sighting in enumerate(sightings) if sighting.time_s == time_s]
        ratios[:, now] = _likelihoods(
            np.array([_expectation(track, time_s) for track in tracks]),
            np.array([track.evidence for track in tracks]),
            np.array([sightings[n][1:6] for n in now], float),
            np.array([sightings[n].probabilities for n in now]),
        )
    # Against a newcomer, which may turn up anywhere, and is likelier where there are many.
    ratios *= picture[0] * picture[1] / max(sum(s.objectness for s in sightings), 1)
    rows, columns = np.nonzero(ratios >= tracks[0].settings.min_likelihood)
    order = np.argsort(-ratios[rows, columns], kind="stable")
    pairs: dict[int, int] = {}
    taken = set()
    for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        if column not in pairs and row not in taken:
            pairs[column] = row
            taken.add(row)
    return pairs


def _expectation(track: Track, time_s: float) -> tuple[float, ...]:
    last = track.last
    prior = track.strength * math.exp(-track.missed_s(time_s) / LOST_S)
    repeat = REPEAT_CHANCE * track.may_repeat(time_s)
    place = last.x, last.y, track.noise**2
    return *track.expected(time_s), *place, repeat, prior, track.strength, track.size


@kernel
def _likelihoods(tracks: Array, evidence: Array, sightings: Array, probabilities: Array) -> Array:
    """Densities by the pixel. Sure tracks and sure sightings weigh more, so that a faint echo
    cannot take over a flight."""
    likelihoods = np.empty((len(tracks), len(sightings)))
    for row in range(len(tracks)):
        x, y, variance, last_x, last_y, noise, repeat, prior, strength, size = tracks[row]
        classes = evidence[row] / evidence[row].sum()
        for column in range(len(sightings)):
            seen_x, seen_y, width, height, objectness = sightings[column]
            place = (1 - repeat) * _density(seen_x - x, seen_y - y, variance)
            place += repeat * _density(seen_x - last_x, seen_y - last_y, noise)
            unlike = ((objectness - strength) / OBJECTNESS_SPREAD) ** 2
            unlike += (np.log(max(width, height) / size) / SIZE_SPREAD) ** 2
            same_class = 0.0  # Bhattacharyya's coefficient
            for n in range(len(classes)):
                same_class += np.sqrt(classes[n] * probabilities[column, n])
            likelihoods[row, column] = prior * objectness * place * np.exp(-unlike / 2) * same_class
    return likelihoods


@kernel
def _density(dx: float, dy: float, variance: float) -> float:
    """Student's t with four degrees of freedom: its tails allow for sharp turns and jolts."""
    return (1 + (dx * dx + dy * dy) / (4 * variance)) ** -3 / (2 * np.pi * variance)
