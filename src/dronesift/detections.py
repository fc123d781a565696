"""What a detector says of one frame."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np

from dronesift.boxes import NO_TRACK, Array, areas, clip_boxes


@dataclass(frozen=True)
class Detections:
    """A row an object. Whether it is there and what it is are kept apart."""

    classes: tuple[str, ...]
    boxes: Array  # (n, 4)
    objectness: Array  # (n,): the chance that anything is there
    probabilities: Array  # (n, classes): of each class, if something is
    tracks: Array  # (n,): numbers within a clip, or NO_TRACK
    flying: Array  # (n,): the chance that it is not clutter, if a track classifier has said

    @classmethod
    def untracked(
        cls, classes: tuple[str, ...], boxes: Array, objectness: Array, probabilities: Array
    ) -> Self:
        tracks, flying = np.full(len(boxes), NO_TRACK), np.ones(len(boxes))
        return cls(classes, boxes, objectness, probabilities, tracks, flying)

    @classmethod
    @cache
    def empty(cls, classes: tuple[str, ...]) -> Self:
        return cls.untracked(classes, np.zeros((0, 4)), np.zeros(0), np.zeros((0, len(classes))))

    @property
    def scores(self) -> Array:
        """What thresholds apply to. Doubt about an object's class does not lower it."""
        return self.objectness * self.flying

    @property
    def labels(self) -> Array:
        """Each one's likeliest class."""
        return np.array(self.classes)[self.probabilities.argmax(1)]

    @property
    def centres(self) -> Array:
        return self.boxes[:, :2] + self.boxes[:, 2:] / 2

    def __len__(self) -> int:
        return len(self.objectness)

    def __getitem__(self, rows: Array | slice) -> Self:
        columns = self.boxes, self.objectness, self.probabilities, self.tracks, self.flying
        return type(self)(self.classes, *(column[rows] for column in columns))

    def within(self, width: int, height: int) -> Self:
        """Cut to the picture, surest first, without those that are wholly outside."""
        boxes = clip_boxes(self.boxes, width, height)
        order = np.argsort(-self.scores, kind="stable")
        return replace(self, boxes=boxes)[order[areas(boxes)[order] > 0]]


def against_its_rival(probabilities: Array, number: int) -> Array:
    """For each row, one class's chance if only the likeliest other class were possible."""
    own, rival = probabilities[:, number], np.delete(probabilities, number, 1).max(1, initial=0)
    return own / np.maximum(own + rival, 1e-12)
