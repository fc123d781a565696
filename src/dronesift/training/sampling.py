"""Training batches. Each depends on the seed and step alone, so a resumed run repeats."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from dronesift.boxes import Array, Region, intersections
from dronesift.dataset.shards import Shard
from dronesift.flow.settings import FlowSettings
from dronesift.models.device import upload
from dronesift.models.inputs import detector_input, flows_between
from dronesift.models.losses import IGNORED
from dronesift.models.settings import ModelSettings, Schedule, TrainSettings
from dronesift.training.augment import Sample, augment, paste, rescale, scaled_boxes
from dronesift.training.footage import Footage, LabelledFrame
from dronesift.video.window import camera_shifts, nearest_frames, overlap


class Batch(NamedTuple):
    pictures: Tensor  # (batch, n, 3, h, w) uint8
    targets: Tensor  # (boxes, 6): position in the batch, class number, x1, y1, x2, y2


class Batches(ABC):
    """A sample is read from the shards, and then finished: in a loader's process, or on a GPU."""

    large = False  # whether finishing is too much work for a loader

    def __init__(self, footage: Footage, schedule: Schedule) -> None:
        self.footage, self.schedule = footage, schedule

    def __len__(self) -> int:
        schedule = self.schedule
        return schedule.steps or (schedule.epochs or 0) * -(-len(self.footage) // schedule.batch)

    def batch(self, step: int, items: Sequence[int] | None = None) -> Batch:
        """A step's whole batch, or some items of it."""
        items = range(self.schedule.batch) if items is None else items
        return self.finish(step, {item: self.with_flow(self.read(step, item)) for item in items})

    def read(self, step: int, item: int) -> Sample:
        schedule = self.schedule
        return self._draw(np.random.default_rng([schedule.seed, step // schedule.echo, item]))

    def with_flow(self, window: Sample) -> Sample:
        return window

    def finish(self, step: int, windows: dict[int, Sample]) -> Batch:
        pictures, targets = [], []
        for position, (item, window) in enumerate(windows.items()):
            rng = np.random.default_rng([self.schedule.seed, step, item, 1])
            stack, _, boxes, classes = self._finish(window, rng)
            pictures.append(stack)
            low, size = boxes[:, :2], boxes[:, 2:]
            targets.append(np.column_stack([np.full(len(low), position), classes, low, low + size]))
        rows = torch.from_numpy(np.vstack(targets)).float()
        return Batch(torch.stack(pictures), upload(rows, pictures[0].device))

    @abstractmethod
    def _draw(self, rng: np.random.Generator) -> Sample: ...

    def _finish(self, window: Sample, rng: np.random.Generator) -> Sample:
        """The window's `frames` become all that the network is fed."""
        return window


class DetectorBatches(Batches):
    """Native-resolution crops, most of them round an object; or whole frames, resized."""

    def __init__(
        self,
        footage: Footage,
        model: ModelSettings,
        train: TrainSettings,
        flow: FlowSettings | None,
    ) -> None:
        super().__init__(footage, train)
        self.model, self.train = model, train
        self.flow = flow if model.input == "flow" else None
        self.large = not train.crop

    def with_flow(self, window: Sample) -> Sample:
        """A whole frame's flow is quicker to compute than to read."""
        if not self.flow or window.flows is not None:
            return window
        return window._replace(flows=flows_between(window.frames, self.flow))

    def _draw(self, rng: np.random.Generator) -> Sample:
        train = self.train
        if not train.crop:
            return self.window(self.footage.any_frame(rng), None)
        if rng.random() < train.background_share:
            return self._background(train.crop, rng)
        window = self._object(train.crop, rng)
        if train.paste_share and rng.random() < train.paste_share:
            window = paste(window, self._background(train.crop, rng))
        return window

    def _finish(self, window: Sample, rng: np.random.Generator) -> Sample:
        window, size = augment(window, self.train, rng), self.model.resize
        boxes = scaled_boxes(window, size) if size else window.boxes
        return Sample(
            detector_input(window.frames, window.flows, size), None, boxes, window.classes
        )

    def _object(self, crop: int, rng: np.random.Generator) -> Sample:
        labelled, box = self.footage.any_object(rng, self.train.class_balance)
        return self._around(labelled, box[:2] + box[2:] / 2, crop, rng)

    def _background(self, crop: int, rng: np.random.Generator) -> Sample:
        labelled = self.footage.any_frame(rng)
        if self.train.clutter_share and rng.random() < self.train.clutter_share:
            return self._around(labelled, self.footage.any_clutter(labelled.clip, rng), crop, rng)
        return self.window(
            labelled, anywhere(self.footage.frames[labelled.clip], (crop, crop), rng)
        )

    def _around(
        self, labelled: LabelledFrame, point: Array, crop: int, rng: np.random.Generator
    ) -> Sample:
        jitter = self.train.scale_jitter
        side = round(crop * np.exp(rng.uniform(-jitter, jitter))) if jitter else crop
        corner = point - rng.uniform(0.05, 0.95, 2) * side
        window = self.window(
            labelled, _inside(self.footage.frames[labelled.clip], corner, (side, side))
        )
        return rescale(window, (crop, crop))

    def window(self, labelled: LabelledFrame, region: Region | None) -> Sample:
        shard = self.footage.frames[labelled.clip]
        times, step_s = self.footage.times[labelled.clip], self.footage.frame_step_s
        indices = np.array(nearest_frames(times, labelled.frame, self.model.offsets, step_s))
        flows = None
        if region and self.flow and np.diff(indices).max() <= 1:  # stored flow is frame to frame
            stored = self.footage.flow[labelled.clip].read(indices[1:], region)
            stored[indices[1:] == indices[:-1]] = 0  # a repeated frame does not move
            flows = torch.from_numpy(stored)
        x, y, width, height = region or (0, 0, shard.width, shard.height)
        boxes = labelled.boxes - (x, y, 0, 0)
        touching = intersections(boxes, np.array([[0, 0, width, height]]))[:, 0] > 0
        centres = boxes[:, :2] + boxes[:, 2:] / 2
        # An object cut by the crop's edge is neither a fair example nor background.
        whole = ((centres >= 0) & (centres < (width, height))).all(axis=1)
        classes = np.where(whole, labelled.classes, IGNORED)
        if region and self.model.stabilised:
            frames = _stabilised(shard, indices, region)
        else:
            frames = shard.read(indices, region)
        return Sample(torch.from_numpy(frames), flows, boxes[touching], classes[touching])


def _stabilised(shard: Shard, indices: Array, region: Region) -> Array:
    """One part of the scene in each frame. What a frame does not show is as in the middle one."""
    shifts = camera_shifts([shard.notes["camera"][index] for index in indices])
    if not np.any(shifts):
        return shard.read(indices, region)
    corners = np.add(shifts, region[:2])
    left, top = np.maximum(corners.min(0), 0).tolist()
    width, height = (corners.max(0) + region[2:] - (left, top)).tolist()
    read = shard.read(indices, (left, top, width, height))
    x, y = region[0] - left, region[1] - top
    frames = read[[len(read) // 2] * len(read), :, y : y + region[3], x : x + region[2]]
    for frame, wide, shift in zip(frames, read, shifts, strict=True):
        (x, y, w, h), (to_x, to_y, _, _) = overlap(region, shift, (shard.width, shard.height))
        frame[:, to_y : to_y + h, to_x : to_x + w] = wide[:, y - top :, x - left :][:, :h, :w]
    return frames


def anywhere(shard: Shard, size: tuple[int, int], rng: np.random.Generator) -> Region:
    return _inside(
        shard, rng.random(2) * (shard.width - size[0] + 1, shard.height - size[1] + 1), size
    )


def _inside(shard: Shard, corner: Array, size: tuple[int, int]) -> Region:
    x = max(min(int(corner[0]), shard.width - size[0]), 0)
    y = max(min(int(corner[1]), shard.height - size[1]), 0)
    return x, y, *size
