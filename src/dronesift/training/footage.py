"""The training split's frames and boxes, arranged for drawing from at random."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from dronesift.boxes import XYWH, Array
from dronesift.common.errors import DronesiftError
from dronesift.common.settings import TARGET
from dronesift.dataset.extraction import open_shards
from dronesift.models.losses import IGNORED


@dataclass(frozen=True)
class Moment:
    """One labelled frame."""

    clip: str
    frame: int
    boxes: Array  # (k, 4)
    classes: Array  # (k,) class numbers, or IGNORED


class Footage:
    """`labels` must hold the training split alone: nothing else can then be drawn."""

    def __init__(self, labels: pd.DataFrame, frames: Path, flow: Path | None = None) -> None:
        labels = labels.sort_values(["clip", "frame"], kind="stable", ignore_index=True)
        counted = labels["label"].where(~labels["ignore"])
        self.classes: list[str] = sorted(counted.dropna().unique())
        if TARGET not in self.classes:
            raise DronesiftError(
                f"The training split has no {TARGET!r} box (its classes: {self.classes}). If yours "
                f"has another name, map it in params.yaml: labels.classes: {{your_name: {TARGET}}}."
            )
        clips = set(labels["clip"])
        self.frames = open_shards(frames, clips)
        self.flow = open_shards(flow, clips) if flow else {}

        first_of_frame = ~labels.duplicated(["clip", "frame"]).to_numpy()
        self._starts = np.append(np.flatnonzero(first_of_frame), len(labels))
        self._moment_of_row = np.cumsum(first_of_frame) - 1
        self._clips, self._frames = labels["clip"].to_numpy(), labels["frame"].to_numpy()
        self._boxes = labels[XYWH].to_numpy(np.float32)
        numbers = {name: number for number, name in enumerate(self.classes)}
        self._classes = counted.map(numbers).fillna(IGNORED).to_numpy(int)
        self._rows_of_class = [np.flatnonzero(self._classes == n) for n in numbers.values()]
        # Halfway between the natural shares and equal ones: rare classes are seen, not memorised.
        weights = np.sqrt([len(rows) for rows in self._rows_of_class])
        self._class_shares = weights / weights.sum()

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __getitem__(self, number: int) -> Moment:
        start, stop = self._starts[number : number + 2]
        boxes, classes = self._boxes[start:stop], self._classes[start:stop]
        real = ~np.isnan(boxes[:, 0])  # an empty frame is a row with no box
        return Moment(self._clips[start], int(self._frames[start]), boxes[real], classes[real])

    def any_moment(self, rng: np.random.Generator) -> Moment:
        return self[int(rng.integers(len(self)))]

    def any_object(self, rng: np.random.Generator) -> tuple[Moment, Array]:
        """A box, and the frame that it is in."""
        rows = self._rows_of_class[rng.choice(len(self.classes), p=self._class_shares)]
        row = rows[rng.integers(len(rows))]
        return self[self._moment_of_row[row]], self._boxes[row]
