"""Events that look alike, such as a hundred of one flag, so that one verdict can serve for all."""

import math
from collections import defaultdict
from itertools import product
from pathlib import PurePosixPath

import numpy as np

from dronesift.archive.catalogue import Catalogue, Entry, unpacked
from dronesift.boxes import Array
from dronesift.tracking.head import parts

REACH_PX = 40  # between their starts, their middles and their ends
MAX_SIZE_RATIO = 1.5
MIN_LIKENESS = 0.85  # the cosine of their features
MAX_TRIED = 20  # of the latest groups in one place


def look_alikes(catalogue: Catalogue) -> dict[str, int]:
    """Each event's group. All in one are like its first: in view, label, path, size and features.

    That is strict, since a drone that is taken for one of the flags would be dismissed with them.
    """
    groups: dict[str, int] = {}
    firsts: dict[object, list[tuple[Entry, Array, int]]] = defaultdict(list)
    for number, entry in enumerate(catalogue.entries.values()):
        video, features = catalogue.video_of(entry), _direction(entry, len(catalogue.classes))
        view = video.camera or str(PurePosixPath(video.file).parent), video.stream, video.size
        kind, (_, x, y) = (view, entry.label, entry.network), entry.path[0]
        columns, rows = (
            {(n + side * REACH_PX) // (2 * REACH_PX) for side in (-1, 1)} for n in (x, y)
        )
        near = (
            first for cell in product(columns, rows) for first in firsts[kind, cell][-MAX_TRIED:]
        )
        groups[entry.id] = next(
            (
                group
                for first, direction, group in near
                if _same_way(entry, first) and _likeness(features, direction) >= MIN_LIKENESS
            ),
            number,
        )
        if groups[entry.id] == number:
            firsts[kind, (x // (2 * REACH_PX), y // (2 * REACH_PX))].append(
                (entry, features, number)
            )
    return groups


def _direction(entry: Entry, classes: int) -> Array:
    features = parts(unpacked(entry.impressions[-1:]).ravel(), classes)[0]
    return features / (np.linalg.norm(features) or 1)


def _likeness(first: Array, second: Array) -> float:
    """A model with no classifier gives no features. Place alone must then do."""
    if len(first) != len(second):
        return 0
    return float(first @ second) if len(first) else 1


def _same_way(first: Entry, second: Entry) -> bool:
    for share in (1, 0, 0.5):
        a, b = (entry.path[int(share * (len(entry.path) - 1))] for entry in (first, second))
        if math.dist(a[1:], b[1:]) > REACH_PX:
            return False
    return max(first.size, second.size) <= MAX_SIZE_RATIO * min(first.size, second.size)
