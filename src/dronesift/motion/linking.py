"""Link boxes into tracks, for export formats that are made of tracks."""

import numpy as np
import pandas as pd

from dronesift.boxes import NO_TRACK, XYWH, Array
from dronesift.motion.tracker import greedy_pairs

MAX_JUMP = 2.0  # box sizes between two frames


def with_tracks(table: pd.DataFrame) -> pd.DataFrame:
    """One clip's table, where each box continues the nearest of its class in the frame before.

    Tracks that the table already has are kept, unless one of them is in a frame twice.
    """
    boxes = table.dropna(subset="label")
    if (boxes["track"] != NO_TRACK).all() and not boxes.duplicated(["frame", "track"]).any():
        return table
    places, labels = table[XYWH].to_numpy(), table["label"].to_numpy()
    centres, sizes = places[:, :2] + places[:, 2:] / 2, places[:, 2:].max(axis=1)
    tracks, count = np.full(len(table), NO_TRACK), 0
    before: Array = np.zeros(0, int)
    for _, rows in sorted(table.groupby("frame").indices.items()):
        rows = rows[~np.isnan(sizes[rows])]
        jumps = np.linalg.norm(centres[rows, None] - centres[before], axis=-1) / sizes[rows, None]
        jumps[labels[rows, None] != labels[before]] = np.inf
        for now, then in greedy_pairs(jumps, MAX_JUMP):
            tracks[rows[now]] = tracks[before[then]]
        new = rows[tracks[rows] == NO_TRACK]
        tracks[new] = count + np.arange(len(new))
        count, before = count + len(new), rows
    return table.assign(track=tracks)
