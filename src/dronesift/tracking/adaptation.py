"""Refit the classifier's last layer to a site, while it rehearses what it knew."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from dronesift.boxes import Array
from dronesift.tracking.head import name, parts

# How much a site's verdicts weigh against the rehearsal. The first that keeps the rest is used.
STRENGTHS = 1.0, 0.3, 0.1, 0.03, 0.01, 0.003
FEW_TRACKS = 3  # a label with fewer verdicts than this weighs less
RIDGE = 1e-4
SMOOTHING = 0.02  # people slip too
FORGIVEN = 0.015  # of the reference tracks, by each measure
ITERATIONS = 150


class Examples(NamedTuple):
    """A row an impression."""

    impressions: Array
    classes: Array  # numbers. Clutter's comes after all the others
    tracks: Array  # any numbers that tell them apart

    def where(self, rows: Array) -> "Examples":
        return Examples(*(column[rows] for column in self))

    def joined(self, other: "Examples") -> "Examples":
        return Examples(*map(np.concatenate, zip(self, other, strict=True)))


class Marks(NamedTuple):
    """Counts of tracks."""

    tracks: int
    right: int
    drones: int
    drones_alarmed: int
    false_alarms: int

    def is_worse_than(self, other: "Marks", forgiven: float = 0) -> bool:
        return (
            self.right < other.right - forgiven * self.tracks
            or self.drones_alarmed < other.drones_alarmed - forgiven * self.drones
            or self.false_alarms > other.false_alarms + forgiven * (self.tracks - self.drones)
        )


class Adapter:
    def __init__(self, tensors: dict[str, Array], target: int, alarm_chance: float) -> None:
        """Half of the classifier's reference tracks are rehearsed, and the rest are to check by."""
        self.trained = tensors.get("trained_head", tensors["head"]).astype(float)
        self.target, self.alarm_chance = target, alarm_chance
        features, classes = tensors["reference"].astype(float), tensors["reference_classes"]
        even_odds = np.zeros((len(features), 2 * (len(self.trained) - 1)))
        known = Examples(np.hstack([features, even_odds]), classes, np.arange(len(classes)))
        self.reference = known.where(known.tracks % 2 == 1)
        self._rehearsed = _with_ones(features[::2])
        self._answers = softmax(self._rehearsed @ self.trained.T, 1)
        # The fit is done in coordinates in which the features are uncorrelated, to converge soon.
        spread = self._rehearsed.T @ self._rehearsed / len(self._rehearsed)
        spread += 0.01 * np.trace(spread) / len(spread) * np.eye(len(spread))
        self._whitening = np.linalg.inv(np.linalg.cholesky(spread)).T

    def adapted(self, site: Examples) -> tuple[Array, float]:
        """The layer, and the strength that gave it. The weakest may still forget too much."""
        before = self.marks(self.trained, self.reference)
        for strength in STRENGTHS:
            head = self.fitted(site, strength)
            if not self.marks(head, self.reference).is_worse_than(before, FORGIVEN):
                break
        return head, strength

    def fitted(self, site: Examples, strength: float) -> Array:
        classes = len(self.trained) - 1
        features, class_odds, flying_odds = parts(site.impressions.astype(float), classes)
        features, weights = _with_ones(features), strength * _balanced(site)[:, None]
        wanted = np.eye(classes + 1)[site.classes] * (1 - SMOOTHING) + SMOOTHING / (classes + 1)
        flies = site.classes < classes
        # The answers of `head.name`: whether it flies, and if so as what.
        questions = [
            (features, np.pad(flying_odds, [(0, 0), (0, 1)]), wanted, weights),
            (features[flies], np.pad(class_odds[flies], [(0, 0), (0, 1)], constant_values=-30),
             wanted[flies] * (np.arange(classes + 1) < classes), weights[flies]),
            (self._rehearsed, 0, self._answers, np.array(1 / len(self._answers))),
        ]  # fmt: skip
        terms = [
            (x @ self._whitening, x @ self.trained.T + odds, y * w) for x, odds, y, w in questions
        ]

        def loss(flat: Array) -> tuple[float, Array]:
            change = flat.reshape(-1, classes + 1)
            total, gradient = RIDGE * flat @ flat / 2, RIDGE * change
            for inputs, logits, targets in terms:
                logs = log_softmax(logits + inputs @ change, 1)
                total -= (targets * logs).sum()
                gradient += inputs.T @ (np.exp(logs) * targets.sum(1, keepdims=True) - targets)
            return total, gradient.ravel()

        best = minimize(
            loss,
            np.zeros(self.trained.size),
            jac=True,
            method="L-BFGS-B",
            options={"maxiter": ITERATIONS},
        )
        return (self.trained + (self._whitening @ best.x.reshape(-1, classes + 1)).T).astype(
            np.float32
        )

    def marks(self, head: Array, examples: Examples) -> Marks:
        """A track goes by most of its impressions."""
        flying, chances = name(head, examples.impressions)
        said = np.where(flying >= 0.5, chances.argmax(1), len(head) - 1)
        alarm = (flying >= 0.5) & (chances[:, self.target] >= self.alarm_chance)
        _, first, track, count = np.unique(examples.tracks, True, True, True)
        right, alarmed = (
            np.bincount(track, each) > count / 2 for each in (said == examples.classes, alarm)
        )
        drones = examples.classes[first] == self.target
        return Marks(
            len(first),
            *(int(n.sum()) for n in (right, drones, alarmed & drones, alarmed & ~drones)),
        )


def _balanced(site: Examples) -> Array:
    """Each label weighs the same, and so does each of its tracks."""
    _, first, track, count = np.unique(site.tracks, True, True, True)
    tracks_of_label = np.bincount(site.classes[first])[site.classes]
    return 1 / count[track] / np.maximum(tracks_of_label, FEW_TRACKS)


def _with_ones(features: Array) -> Array:
    return np.pad(features, [(0, 0), (0, 1)], constant_values=1)
