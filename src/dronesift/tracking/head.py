"""The track classifier's last layer. It is all that `dronesift learn` changes.

An impression is what the layer needs to name a track, in one float32 row: the track's mean
features, and two log odds for each class. Scans store them, so a new layer needs no new search.
"""

from typing import NamedTuple

import numpy as np

from dronesift.boxes import Array

LEAST_CHANCE = 1e-12


class Naming(NamedTuple):
    flying: Array  # (n,): the chance that it is not clutter
    probabilities: Array  # (n, classes): of each class, if it flies


def impression(features: Array, class_odds: Array, flying_odds: Array) -> Array:
    """`class_odds` weigh the classes against each other, and `flying_odds` each against clutter."""
    odds = np.log(np.concatenate([class_odds, flying_odds]) + LEAST_CHANCE)
    return np.concatenate([features, odds]).astype(np.float32)


def parts(impressions: Array, classes: int) -> list[Array]:
    """Features, and the two sets of log odds."""
    return np.split(impressions, [-2 * classes, -classes], -1)


def name(head: Array, impressions: Array) -> Naming:
    """`head` has a row for each class and one for clutter: its weights, and then its bias."""
    features, class_odds, flying_odds = parts(impressions.astype(float), len(head) - 1)
    logits = features @ head[:, :-1].T + head[:, -1]
    chances = np.exp(logits - logits.max(1, keepdims=True)) + LEAST_CHANCE
    flying = (chances[:, :-1] * np.exp(flying_odds)).sum(1)
    blend = chances[:, :-1] * np.exp(class_odds)
    return Naming(flying / (flying + chances[:, -1]), blend / blend.sum(1, keepdims=True))
