"""What a stream asks of a model's way of searching, and what it gets back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pyarrow as pa

from dronesift.boxes import XYWH, Detections
from dronesift.video.frame import Frame


@dataclass(frozen=True)
class Result:
    frame: int
    time_s: float
    searched: bool  # False where the gate or the caller passed over the frame
    detections: Detections
    measures: dict[str, float]  # the gate's raw figures


class Search(Protocol):
    """Serves one unbroken run of frames of one size at a time."""

    delay: int  # in frames

    def look(self, window: list[Frame], wanted: bool) -> list[Result]:
        """Take the next frame, the middle one of `window`. Return the results that are ready."""

    def finish(self) -> list[Result]:
        """Return the results that are left, and get ready for another run."""


def detection_table(results: Sequence[Result]) -> pa.Table:
    """A row a detection: `frame, time_s, label, score, x, y, w, h, track`."""
    found = [Detections.empty(), *(result.detections for result in results)]
    counts = [len(result.detections) for result in results]
    boxes = np.concatenate([d.boxes for d in found])
    columns = {
        "frame": np.array([result.frame for result in results], int).repeat(counts),
        "time_s": np.array([result.time_s for result in results], float).repeat(counts),
        "label": np.concatenate([d.labels for d in found]),
        "score": np.concatenate([d.scores for d in found]),
        **dict(zip(XYWH, boxes.T, strict=True)),
        "track": np.concatenate([d.tracks for d in found]),
    }
    return pa.table(columns)
