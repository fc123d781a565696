"""Refit the classifier's last layer to a site, while it rehearses what it knew."""

from typing import NamedTuple

import numpy as np

from dronesift.boxes import Array
from dronesift.detections import against_its_rival
from dronesift.tracking.head import name, parts

# How much a site's verdicts weigh against the rehearsal. The first that keeps the rest is used.
STRENGTHS = 1.0, 0.3, 0.1, 0.03, 0.01, 0.003
FEW_TRACKS = 3  # a label with fewer verdicts than this weighs less
RIDGE = 1e-4
SMOOTHING = 0.02  # people slip too
FORGIVEN = 0.015  # of the reference tracks, by each measure
MAX_STEPS, TOLERANCE = 30, 1e-5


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
        self._answers = np.exp(_log_softmax(self._rehearsed @ self.trained.T))
        # A change costs by how much it would move the logits of known tracks.
        spread = self._rehearsed.T @ self._rehearsed / len(self._rehearsed)
        self._ridge = RIDGE * (spread + 0.01 * np.trace(spread) / len(spread) * np.eye(len(spread)))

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
        inputs = np.vstack([x for x, *_ in questions])
        logits = np.vstack([x @ self.trained.T + odds for x, odds, *_ in questions])
        targets = np.vstack([wanted * weight for *_, wanted, weight in questions])
        return (self.trained + _best_change(inputs, logits, targets, self._ridge)).astype(
            np.float32
        )

    def marks(self, head: Array, examples: Examples) -> Marks:
        """A track goes by most of its impressions."""
        flying, chances = name(head, examples.impressions)
        said = np.where(flying >= 0.5, chances.argmax(1), len(head) - 1)
        alarm = (flying >= 0.5) & (against_its_rival(chances, self.target) >= self.alarm_chance)
        _, first, track, count = np.unique(examples.tracks, True, True, True)
        right, alarmed = (
            np.bincount(track, each) > count / 2 for each in (said == examples.classes, alarm)
        )
        drones = examples.classes[first] == self.target
        return Marks(
            len(first),
            *(int(n.sum()) for n in (right, drones, alarmed & drones, alarmed & ~drones)),
        )


def _best_change(inputs: Array, logits: Array, targets: Array, ridge: Array) -> Array:
    """To a layer that gives those logits, for the least cross-entropy. By Newton's method."""
    classes, weights = logits.shape[1], targets.sum(1, keepdims=True)

    def loss(change: Array) -> float:
        entropy = -(targets * _log_softmax(logits + inputs @ change.T)).sum()
        return float(entropy + (change @ ridge * change).sum() / 2)

    change = np.zeros((classes, inputs.shape[1]))
    for _ in range(MAX_STEPS):
        chances = np.exp(_log_softmax(logits + inputs @ change.T))
        gradient = (weights * chances - targets).T @ inputs + change @ ridge
        spread = [np.sqrt(weights) * chances[:, [n]] * inputs for n in range(classes)]
        curvature = np.kron(np.eye(classes), ridge) - (both := np.hstack(spread)).T @ both
        for n, own in enumerate(np.split(np.arange(change.size), classes)):
            curvature[np.ix_(own, own)] += inputs.T @ (weights * chances[:, [n]] * inputs)
        step = np.linalg.solve(curvature, gradient.ravel()).reshape(change.shape)
        if (step * gradient).sum() < TOLERANCE:
            break
        now = loss(change)
        while loss(change - step) > now:
            step /= 2
        change -= step
    return change


def _log_softmax(logits: Array) -> Array:
    shifted = logits - logits.max(1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(1, keepdims=True))


def _balanced(site: Examples) -> Array:
    """Each label weighs the same, and so does each of its tracks."""
    _, first, track, count = np.unique(site.tracks, True, True, True)
    tracks_of_label = np.bincount(site.classes[first])[site.classes]
    return 1 / count[track] / np.maximum(tracks_of_label, FEW_TRACKS)


def _with_ones(features: Array) -> Array:
    return np.pad(features, [(0, 0), (0, 1)], constant_values=1)
