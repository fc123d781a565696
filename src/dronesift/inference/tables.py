"""A stream's results as a table, and back."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa

from dronesift.boxes import XYWH, Array
from dronesift.detections import Detections
from dronesift.inference.stream import Result

BOX_COLUMNS = ["frame", "time_s", "label", "score", *XYWH, "track"]


def object_table(results: Sequence[Result], classes: tuple[str, ...]) -> pa.Table:
    """A row an object: `BOX_COLUMNS`, `step_s`, `probabilities`, and `features` where new."""
    found = [Detections.empty(classes), *(result.detections for result in results)]
    counts = [len(result.detections) for result in results]
    chances = np.concatenate([d.probabilities for d in found])
    return pa.table(
        {
            "frame": np.array([result.frame for result in results], int).repeat(counts),
            "time_s": np.array([result.time_s for result in results], float).repeat(counts),
            "label": np.array(classes)[chances.argmax(1)],
            "score": np.concatenate([d.scores for d in found]),
            **dict(zip(XYWH, np.concatenate([d.boxes for d in found]).T, strict=True)),
            "track": np.concatenate([d.tracks for d in found]),
            "step_s": np.array([result.step_s for result in results], float).repeat(counts),
            "probabilities": pa.FixedSizeListArray.from_arrays(chances.ravel(), len(classes)),
            "features": pa.array(
                [r.features.get(track) for r in results for track in r.detections.tracks.tolist()],
                pa.list_(pa.float32()),
            ),
        }
    )


def results_of(table: pa.Table, classes: tuple[str, ...]) -> Iterator[Result]:
    """The frames that have a row in an `object_table`."""
    frames, times, steps, scores, tracks = (
        table[name].to_numpy() for name in ("frame", "time_s", "step_s", "score", "track")
    )
    boxes = np.column_stack([table[name].to_numpy() for name in XYWH])
    found = Detections(classes, boxes, scores, _probabilities(table, classes), tracks)
    features = table["features"].to_numpy()
    starts = np.flatnonzero(np.diff(frames, prepend=-1)).tolist()
    for start, stop in pairwise([*starts, len(table)]):
        when = int(frames[start]), float(times[start]), float(steps[start])
        named = {int(tracks[n]): features[n] for n in range(start, stop) if features[n] is not None}
        yield Result(*when, True, found[start:stop], {}, named)


def class_table(table: pa.Table, classes: tuple[str, ...], min_score: float) -> pd.DataFrame:
    """As AP needs them: a row for each object and class, scored objectness times probability."""
    objects = table.select(BOX_COLUMNS).to_pandas()
    scores = objects["score"].to_numpy()[:, None] * _probabilities(table, classes)
    rows, numbers = np.nonzero(scores >= min_score)
    objects = objects.assign(objectness=objects["score"]).iloc[rows].reset_index(drop=True)
    return objects.assign(label=np.array(classes)[numbers], score=scores[rows, numbers])


def _probabilities(table: pa.Table, classes: tuple[str, ...]) -> Array:
    return table["probabilities"].combine_chunks().flatten().to_numpy().reshape(-1, len(classes))
