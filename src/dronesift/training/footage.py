"""The training split's frames and boxes, arranged for drawing from at random."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from dronesift.boxes import XYWH, Array
from dronesift.classes import CLUTTER, TARGET
from dronesift.common.errors import DronesiftError
from dronesift.common.files import content_digest
from dronesift.dataset.index import open_shards, shard_info
from dronesift.dataset.selection import Reach
from dronesift.dataset.split import labels_in
from dronesift.models.losses import IGNORED
from dronesift.video.window import nearest_frames

CLUTTER_CELL = 16
LABELLED_CLUTTER_SHARE = 0.6


@dataclass(frozen=True)
class LabelledFrame:
    """One labelled frame."""

    clip: str
    frame: int
    boxes: Array  # (k, 4)
    classes: Array  # (k,) class numbers, or IGNORED
    clutter: Array  # (m, 4): what a person has said does not fly


class Footage:
    """`labels` must hold the training split alone: nothing else can then be drawn."""

    def __init__(
        self,
        labels: pd.DataFrame,
        frames: Path,
        flow: Path | None = None,
        other_classes: Collection[str] = (),
        reach: Reach | None = None,
    ) -> None:
        """It keeps to a model's `reach`, so that what is stored for others changes nothing."""
        labels = labels.sort_values(["clip", "frame"], kind="stable", ignore_index=True)
        self._is_clutter = ((labels["label"] == CLUTTER) & ~labels["ignore"]).to_numpy()
        counted = labels["label"].where(~labels["ignore"] & ~self._is_clutter)
        own = sorted(counted.dropna().unique())
        self.classes: list[str] = sorted({*own, *other_classes})
        if TARGET not in own:
            raise DronesiftError(
                f"The training split has no {TARGET!r} box (its classes: {own}). If yours "
                f"has another name, map it in params.yaml: labels.classes: {{your_name: {TARGET}}}."
            )
        clips = set(labels["clip"])
        self.frames = open_shards(frames, clips)
        self.flow = open_shards(flow, clips) if flow else {}
        videos = {clip: shard_info(shard) for clip, shard in self.frames.items()}
        self.reach = (reach or Reach()).at_the_rate_of(videos.values())
        assert self.reach.step_s
        self.frame_step_s = self.reach.step_s
        self._kept = {
            clip: self.reach.frames(videos[clip], rows.unique())
            if reach
            else self.frames[clip].stored
            for clip, rows in labels.groupby("clip")["frame"]
        }
        self._times = {c: np.take(videos[c].times, kept).tolist() for c, kept in self._kept.items()}

        first_of_frame = ~labels.duplicated(["clip", "frame"]).to_numpy()
        self._starts = np.append(np.flatnonzero(first_of_frame), len(labels))
        self._frame_of_row = np.cumsum(first_of_frame) - 1
        self._clips, self._frames = labels["clip"].to_numpy(), labels["frame"].to_numpy()
        self._boxes = labels[XYWH].to_numpy(np.float32)
        numbers = {name: number for number, name in enumerate(self.classes)}
        self._classes = counted.map(numbers).fillna(IGNORED).to_numpy(int)
        self._rows_of_class = [np.flatnonzero(self._classes == numbers[name]) for name in own]
        self._clutter_rows = np.flatnonzero(self._is_clutter)
        self._detail: dict[str, Array] = {}
        weights = np.broadcast_to(labels.get("train_weight", 1.0), len(labels))
        self._frame_weights = np.cumsum(weights[first_of_frame])
        self._box_weights = [np.cumsum(weights[rows]) for rows in self._rows_of_class]

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __getitem__(self, number: int) -> LabelledFrame:
        start, stop = self._starts[number : number + 2]
        boxes, classes = self._boxes[start:stop], self._classes[start:stop]
        clutter = self._is_clutter[start:stop]
        real = ~np.isnan(boxes[:, 0]) & ~clutter  # an empty frame is a row with no box
        return LabelledFrame(
            self._clips[start], int(self._frames[start]), boxes[real], classes[real], boxes[clutter]
        )

    def any_frame(self, rng: np.random.Generator) -> LabelledFrame:
        return self[_drawn(self._frame_weights, rng)]

    def any_object(
        self, rng: np.random.Generator, balance: float = 0
    ) -> tuple[LabelledFrame, Array]:
        """A box and its frame. Classes come in their natural shares at 0, and equally at 1."""
        totals = np.array([running[-1] for running in self._box_weights])
        number = _drawn(np.cumsum(totals ** (1.0 - balance)), rng)
        row = self._rows_of_class[number][_drawn(self._box_weights[number], rng)]
        return self[self._frame_of_row[row]], self._boxes[row]

    def any_labelled_clutter(self, rng: np.random.Generator) -> tuple[LabelledFrame, Array] | None:
        """A hard negative, for most draws, where there are any."""
        if not len(self._clutter_rows) or rng.random() >= LABELLED_CLUTTER_SHARE:
            return None
        row = rng.choice(self._clutter_rows)
        return self[self._frame_of_row[row]], self._boxes[row]

    def nearest(self, labelled: LabelledFrame, times: Array) -> Array:
        """The frames nearest to these times, which are in seconds from the labelled one."""
        step_s, kept = self.frame_step_s, self._kept[labelled.clip]
        middle = int(np.searchsorted(kept, labelled.frame))
        return kept[nearest_frames(self._times[labelled.clip], middle, times / step_s, step_s)]

    def followed(
        self, labelled: LabelledFrame, box: Array, frames: Array
    ) -> tuple[Array, Array, str]:
        """An object's box in each of some earlier frames, and its class.

        Where it is not labelled, the next of those frames that has it is returned instead.
        """
        numbers = labelled.classes[(labelled.boxes == box).all(1)]
        frame, found = labelled.frame, []
        for wanted in frames[::-1].tolist():
            if (position := self._position_of.get((labelled.clip, wanted))) is not None:
                earlier = self[position]
                alike = (
                    earlier.boxes[earlier.classes == numbers[0]]
                    if len(numbers)
                    else earlier.clutter
                )
                if len(alike):
                    frame, box = wanted, alike[abs(alike - box).sum(1).argmin()]
            found.append((frame, box))
        frames, boxes = (np.array(column) for column in zip(*found[::-1], strict=True))
        return frames, boxes.astype(float), self.classes[numbers[0]] if len(numbers) else CLUTTER

    @cached_property
    def _position_of(self) -> dict[tuple[str, int], int]:
        starts = self._starts[:-1]
        return {
            key: n
            for n, key in enumerate(
                zip(self._clips[starts], self._frames[starts].tolist(), strict=True)
            )
        }

    def any_clutter(self, clip: str, rng: np.random.Generator) -> Array:
        """A point, drawn by how much detail the clip has there: false alarms come from detail."""
        if clip not in self._detail:
            shard = self.frames[clip]
            middle = self._kept[clip][len(self._kept[clip]) // 2]
            detail = np.abs(cv2.Laplacian(shard.read([middle])[0, 1], cv2.CV_32F))
            cells = -(-shard.width // CLUTTER_CELL), -(-shard.height // CLUTTER_CELL)
            coarse = np.sqrt(cv2.resize(detail, cells, interpolation=cv2.INTER_AREA)) + 1e-3
            self._detail[clip] = np.cumsum(coarse).reshape(coarse.shape)
        running = self._detail[clip]
        cell = _drawn(running.ravel(), rng)
        return (np.array(np.unravel_index(cell, running.shape))[::-1] + 0.5) * CLUTTER_CELL


def _drawn(running: Array, rng: np.random.Generator) -> int:
    """A position, by the running total of their weights."""
    return int(np.searchsorted(running, rng.random() * running[-1]))


def held_out(labels: pd.DataFrame, frames: Path, training: Footage) -> Footage | None:
    """Footage to calibrate on, if it has a drone. Classes that training lacked are ignored."""
    labels = labels.assign(ignore=labels["ignore"] | ~labels["label"].isin(training.classes))
    has_target = (labels["label"][~labels["ignore"]] == TARGET).any()
    return Footage(labels, frames, reach=training.reach) if has_target else None


def training_footage(
    data: Path, other_classes: Collection[str], reach: Reach, flow: bool = False
) -> Footage:
    """From a project's data/."""
    labels = labels_in(data, "train", clutter=True)
    return Footage(labels, data / "frames", data / "flow" if flow else None, other_classes, reach)


def footage_digest(data: Path, shards: str = "frames") -> str:
    """It changes when a project's footage does, without reading the shards."""
    tables = [data / f"{table}.parquet" for table in ("labels", "split", "clip_info/index")]
    return content_digest([*tables, data / f"{shards}.stamp"])
