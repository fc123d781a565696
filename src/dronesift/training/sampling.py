"""Training batches. Each depends on the seed and step alone, so a resumed run repeats."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from dronesift.boxes import Array, Region, intersections
from dronesift.common.errors import DronesiftError
from dronesift.common.settings import (
    TARGET,
    FlowSettings,
    ModelSettings,
    PredictorSettings,
    Schedule,
    TrainSettings,
)
from dronesift.dataset.shards import Shard
from dronesift.models.device import upload
from dronesift.models.inputs import detector_input, flows_between, resized
from dronesift.models.losses import IGNORED
from dronesift.training.augment import Window, augment, paste, rescale, scaled_boxes
from dronesift.training.footage import Footage, Moment

MAX_DRAWS = 2000
MOTION_MARGIN = 32  # a drone this near a region may have been inside it a few frames earlier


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

    def read(self, step: int, item: int) -> Window:
        schedule = self.schedule
        return self._draw(np.random.default_rng([schedule.seed, step // schedule.echo, item]))

    def with_flow(self, window: Window) -> Window:
        return window

    def finish(self, step: int, windows: dict[int, Window]) -> Batch:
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
    def _draw(self, rng: np.random.Generator) -> Window: ...

    def _finish(self, window: Window, rng: np.random.Generator) -> Window:
        """The window's `frames` become all that the network is fed."""
        return window


class DetectorBatches(Batches):
    """Native-resolution crops, most of them round an object; or whole frames, resized."""

    def __init__(
        self, footage: Footage, model: ModelSettings, train: TrainSettings, flow: FlowSettings
    ) -> None:
        super().__init__(footage, train)
        self.model, self.train, self.flow = model, train, flow
        self.large = not train.crop

    def with_flow(self, window: Window) -> Window:
        """A whole frame's flow is quicker to compute than to read."""
        if self.model.input != "flow" or window.flows is not None:
            return window
        return window._replace(flows=flows_between(window.frames, self.flow))

    def _draw(self, rng: np.random.Generator) -> Window:
        train = self.train
        if not train.crop:
            return self.window(self.footage.any_moment(rng), None)
        if rng.random() < train.background_share:
            return self._background(train.crop, rng)
        window = self._object(train.crop, rng)
        if train.paste_share and rng.random() < train.paste_share:
            window = paste(window, self._background(train.crop, rng))
        return window

    def _finish(self, window: Window, rng: np.random.Generator) -> Window:
        window, size = augment(window, self.train, rng), self.model.resize
        boxes = scaled_boxes(window, size) if size else window.boxes
        return Window(
            detector_input(window.frames, window.flows, size), None, boxes, window.classes
        )

    def _object(self, crop: int, rng: np.random.Generator) -> Window:
        moment, box = self.footage.any_object(rng, self.train.class_balance)
        return self._around(moment, box[:2] + box[2:] / 2, crop, rng)

    def _background(self, crop: int, rng: np.random.Generator) -> Window:
        moment = self.footage.any_moment(rng)
        if self.train.clutter_share and rng.random() < self.train.clutter_share:
            return self._around(moment, self.footage.any_clutter(moment.clip, rng), crop, rng)
        return self.window(moment, _anywhere(self.footage.frames[moment.clip], (crop, crop), rng))

    def _around(self, moment: Moment, point: Array, crop: int, rng: np.random.Generator) -> Window:
        jitter = self.train.scale_jitter
        side = round(crop * np.exp(rng.uniform(-jitter, jitter))) if jitter else crop
        corner = point - rng.uniform(0.05, 0.95, 2) * side
        window = self.window(
            moment, _inside(self.footage.frames[moment.clip], corner, (side, side))
        )
        return rescale(window, (crop, crop))

    def window(self, moment: Moment, region: Region | None) -> Window:
        shard = self.footage.frames[moment.clip]
        indices = np.array(self.model.window_indices(moment.frame, shard.frames))
        flows = None
        if region and self.model.input == "flow":
            stored = self.footage.flow[moment.clip].read(indices[1:], region)
            stored[indices[1:] == indices[:-1]] = 0  # a repeated frame does not move
            flows = torch.from_numpy(stored)
        x, y, width, height = region or (0, 0, shard.width, shard.height)
        boxes = moment.boxes - (x, y, 0, 0)
        touching = intersections(boxes, np.array([[0, 0, width, height]]))[:, 0] > 0
        centres = boxes[:, :2] + boxes[:, 2:] / 2
        # An object cut by the crop's edge is neither a fair example nor background.
        whole = ((centres >= 0) & (centres < (width, height))).all(axis=1)
        classes = np.where(whole, moment.classes, IGNORED)
        frames = torch.from_numpy(shard.read(indices, region))
        return Window(frames, flows, boxes[touching], classes[touching])


class PredictorBatches(Batches):
    """Runs of drone-free frames, or regions of frames, at the scale that the gate will see."""

    def __init__(self, footage: Footage, model: PredictorSettings, schedule: Schedule) -> None:
        super().__init__(footage, schedule)
        self.model = model

    def _draw(self, rng: np.random.Generator) -> Window:
        model, crop = self.model, self.schedule.crop
        size = (min(crop, model.size[0]), min(crop, model.size[1])) if crop else model.size
        for _ in range(MAX_DRAWS):
            number = int(rng.integers(len(self.footage)))
            moment = self.footage[number]
            shard = self.footage.frames[moment.clip]
            width = max(round(size[0] * shard.width / model.size[0]), 1)
            height = max(round(size[1] * shard.height / model.size[1]), 1)
            region = _anywhere(shard, (width, height), rng)
            if moment.frame >= model.reach and self._drone_free(number, region):
                indices = range(moment.frame - model.reach, moment.frame + 1, model.spacing)
                frames = resized(torch.from_numpy(shard.read(indices, region)), size)
                return Window(frames, None, np.zeros((0, 4)), np.zeros(0, int))
        raise DronesiftError(
            "The training split has almost no drone-free frames for the gate to learn from. Add "
            "some, or set train.predictor.crop in params.yaml to learn from drone-free regions."
        )

    def _drone_free(self, number: int, region: Region) -> bool:
        now = self.footage[number]
        wider = np.array([region]) + MOTION_MARGIN * np.array([-1, -1, 2, 2])
        unwanted = (self.footage.classes.index(TARGET), IGNORED)
        for earlier in range(number, -1, -1):
            then = self.footage[earlier]
            if then.clip != now.clip or then.frame < now.frame - self.model.reach:
                break
            if intersections(then.boxes[np.isin(then.classes, unwanted)], wider).any():
                return False
        return True


def _anywhere(shard: Shard, size: tuple[int, int], rng: np.random.Generator) -> Region:
    return _inside(
        shard, rng.random(2) * (shard.width - size[0] + 1, shard.height - size[1] + 1), size
    )


def _inside(shard: Shard, corner: Array, size: tuple[int, int]) -> Region:
    x = max(min(int(corner[0]), shard.width - size[0]), 0)
    y = max(min(int(corner[1]), shard.height - size[1]), 0)
    return x, y, *size
