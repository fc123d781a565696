"""The one matcher. Its rules are COCO's, so figures compare with other people's."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dronesift.boxes import XYWH, Array, areas, intersections

ANY_SIZE = (0.0, math.inf)


@dataclass(frozen=True)
class Matches:
    """The detections of one class that count, best first, and what there was to find."""

    scores: Array
    correct: Array
    clips: Array  # of each detection
    truth_clips: Array  # of each box to find
    rows: Array  # each detection's, in the index of its table
    truth_rows: Array  # of the box that each detection took, or -1


def match(
    detections: pd.DataFrame,
    labels: pd.DataFrame,
    label: str,
    min_iou: float,
    sizes: tuple[float, float] = ANY_SIZE,
) -> Matches:
    """Each detection, best first, takes the free box that it overlaps most.

    A detection is left out when it lies on an ignored region (of any class), takes a box outside
    `sizes` (the square root of the area), or takes nothing and is itself outside them.
    """
    found = detections[detections["label"] == label].sort_values(
        "score", ascending=False, kind="stable"
    )
    truth = labels[(labels["label"] == label) | labels["ignore"]]
    found_boxes, truth_boxes = found[XYWH].to_numpy(float), truth[XYWH].to_numpy(float)
    regions = truth["ignore"].to_numpy(bool)
    wanted = ~regions & _within(truth_boxes, sizes)
    correct, counted = np.zeros(len(found), bool), _within(found_boxes, sizes)

    taken = np.full(len(found), -1)
    truth_at = truth.groupby(["clip", "frame"]).indices
    for frame, rows in found.groupby(["clip", "frame"]).indices.items():
        if (boxes := truth_at.get(frame)) is None:
            continue
        shared = intersections(found_boxes[rows], truth_boxes[boxes])
        own = areas(found_boxes[rows])[:, None]
        overlaps = shared / np.where(regions[boxes], own, own + areas(truth_boxes[boxes]) - shared)
        free = np.ones(len(boxes), bool)
        for position in np.flatnonzero(overlaps.max(axis=1) >= min_iou):
            open_to = free & (overlaps[position] >= min_iou)
            if open_to.any():
                best = np.where(open_to, overlaps[position] + wanted[boxes], -1).argmax()
                free[best] = regions[boxes[best]]  # a region takes any number of detections
                correct[rows[position]] = counted[rows[position]] = wanted[boxes[best]]
                taken[rows[position]] = truth.index[boxes[best]]
    scores, clips = found["score"].to_numpy(float), found["clip"].to_numpy()
    return Matches(
        scores[counted],
        correct[counted],
        clips[counted],
        truth["clip"].to_numpy()[wanted],
        found.index.to_numpy()[counted],
        taken[counted],
    )


def _within(boxes: Array, sizes: tuple[float, float]) -> Array:
    sides = np.sqrt(areas(boxes))
    return (sides >= sizes[0]) & (sides < sizes[1])
