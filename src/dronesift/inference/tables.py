"""A stream's results as a table, and back."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa

from dronesift.boxes import XYWH, Array
from dronesift.detections import Detections
from dronesift.inference.stream import Result
from dronesift.tracking.head import name

BOX_COLUMNS = ["frame", "time_s", "label", "score", *XYWH, "track"]


def object_table(results: Sequence[Result], classes: tuple[str, ...]) -> pa.Table:
    """A row an object: `BOX_COLUMNS`, all else that a `Result` has, and `impression` where new."""
    found = [Detections.empty(classes), *(result.detections for result in results)]
    counts = [len(result.detections) for result in results]
    objectness, flying, chances = (
        np.concatenate([getattr(each, column) for each in found])
        for column in ("objectness", "flying", "probabilities")
    )
    return pa.table(
        {
            "frame": np.array([result.frame for result in results], int).repeat(counts),
            "time_s": np.array([result.time_s for result in results], float).repeat(counts),
            **_named(classes, objectness, flying, chances),
            **dict(zip(XYWH, np.concatenate([d.boxes for d in found]).T, strict=True)),
            "track": np.concatenate([d.tracks for d in found]),
            "step_s": np.array([result.step_s for result in results], float).repeat(counts),
            "objectness": objectness,
            "impression": pa.array(
                [r.impressions.get(track) for r in results for track in r.detections.tracks],
                pa.list_(pa.float32()),
            ),
        }
    )


def results_of(table: pa.Table, classes: tuple[str, ...]) -> Iterator[Result]:
    """The frames that have a row in an `object_table`."""
    frames, times, steps, objectness, flying, tracks, impressions = (
        table[column].to_numpy()
        for column in ("frame", "time_s", "step_s", "objectness", "flying", "track", "impression")
    )
    chances = _probabilities(table, classes)
    found = Detections(classes, boxes_of(table), objectness, chances, tracks, flying)
    starts = np.flatnonzero(np.diff(frames, prepend=-1)).tolist()
    for start, stop in pairwise([*starts, len(table)]):
        when = int(frames[start]), float(times[start]), float(steps[start])
        new = {
            int(tracks[n]): row for n in range(start, stop) if (row := impressions[n]) is not None
        }
        yield Result(*when, True, found[start:stop], {}, new)


def boxes_of(table: pa.Table) -> Array:
    return np.column_stack([table[column].to_numpy() for column in XYWH])


def rescored(
    tables: Iterator[pa.Table], classes: tuple[str, ...], head: Array
) -> Iterator[pa.Table]:
    """One video's `object_table`s, in order, as another last layer would have named them."""
    latest: dict[int, Array] = {}  # by track: the chance that it flies, and then of each class
    for table in tables:
        impressions = table["impression"].to_pylist()
        named = np.column_stack([table["flying"].to_numpy(), _probabilities(table, classes)])
        if rows := [row for row, each in enumerate(impressions) if each]:
            named[rows] = np.column_stack(name(head, np.array([impressions[n] for n in rows])))
        for row, track in enumerate(table["track"].to_pylist()):
            if impressions[row]:
                latest[track] = named[row].copy()
            elif track in latest:
                named[row] = latest[track]
        columns = _named(classes, table["objectness"].to_numpy(), named[:, 0], named[:, 1:])
        yield pa.table({key: columns.get(key, table[key]) for key in table.column_names})


def class_table(table: pa.Table, classes: tuple[str, ...], min_score: float) -> pd.DataFrame:
    """As AP needs them: a row for each object and class, scored objectness times probability."""
    objects = table.select(BOX_COLUMNS).to_pandas()
    scores = objects["score"].to_numpy()[:, None] * _probabilities(table, classes)
    rows, numbers = np.nonzero(scores >= min_score)
    objects = objects.assign(objectness=objects["score"]).iloc[rows].reset_index(drop=True)
    return objects.assign(label=np.array(classes)[numbers], score=scores[rows, numbers])


def _named(
    classes: tuple[str, ...], objectness: Array, flying: Array, chances: Array
) -> dict[str, Array | pa.Array]:
    """The columns that the track classifier decides."""
    return {
        "label": np.array(classes)[chances.argmax(1)],
        "score": objectness * flying,
        "flying": flying,
        "probabilities": pa.FixedSizeListArray.from_arrays(chances.ravel(), len(classes)),
    }


def _probabilities(table: pa.Table, classes: tuple[str, ...]) -> Array:
    return table["probabilities"].combine_chunks().flatten().to_numpy().reshape(-1, len(classes))
