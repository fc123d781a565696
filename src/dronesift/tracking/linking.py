"""Tracks for a table of boxes that has none, such as labels."""

import numpy as np
import pandas as pd

from dronesift.boxes import XYWH, Array, Size
from dronesift.detections import Detections
from dronesift.tracking.settings import TrackerSettings
from dronesift.tracking.tracker import Tracker


def linked(boxes: pd.DataFrame, times: Array, picture: Size | None) -> Array:
    """A track number for each of one clip's boxes. A track keeps to one `label`."""
    if boxes.empty:
        return np.zeros(0, int)
    places = boxes[XYWH].to_numpy(float)
    numbers, classes = pd.factorize(boxes["label"])
    certain = np.ones(len(boxes)), np.eye(len(classes))[numbers]
    everything = Detections.untracked(tuple(classes), places, *certain)
    width, height = picture or (places[:, :2] + places[:, 2:]).max(0)
    tracker, tracks = Tracker((width, height), TrackerSettings()), np.empty(len(boxes), int)
    for time_s, rows in sorted(boxes.groupby(times).indices.items()):
        tracks[rows] = [track.number for track in tracker.update(time_s, everything[rows])]
    return tracks
