"""A detector's samples: real and rendered, with objects and without."""

import math
from functools import partial

import numpy as np
import torch
from torch import nn

from dronesift.boxes import Array, Region, Size, intersections
from dronesift.flow.settings import FlowSettings
from dronesift.models.device import training_precision
from dronesift.models.inputs import detector_input, flows_between
from dronesift.models.losses import IGNORED, REHEARSED
from dronesift.models.settings import ModelSettings, TrainSettings
from dronesift.simulation.actors import log_uniform
from dronesift.simulation.camera import at_rate, contrast_in, frame_rate, through_a_camera
from dronesift.simulation.scenes import Stage, cluttered_scene, flying_scene
from dronesift.training.augment import Sample, augment, paste, rescale, scaled_boxes
from dronesift.training.batches import WindowBatches
from dronesift.training.films import anywhere, as_film, backdrop, inside, stabilised
from dronesift.training.footage import Footage, LabelledFrame

ZOOMS = 0.5, 3  # of another camera
# People draw boxes with a margin, which rendered and zoomed objects would teach it to get wrong.
ALTERED_BOX_WEIGHT = 0.25
MINING_DRAWS = 0.04  # as many as this share of all the samples of a run
HARD_SHARE = 0.08  # of those
IGNORED_UP_TO = (
    1.4  # times `max_box_px`. Anything larger is background, and left to a coarser scale
)


class DetectorBatches(WindowBatches):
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

    @property
    def mines(self) -> bool:
        return self.train.mined_share > 0

    @torch.inference_mode()
    def false_alarms(self, network: nn.Module) -> list[int]:
        """The seeds of the empty samples in which it most sees something."""
        device, scores = next(network.parameters()).device, []
        for step in range(math.ceil(MINING_DRAWS * len(self))):
            seeds = range(step * self.train.batch, (step + 1) * self.train.batch)
            samples = [self._negative(seed) for seed in seeds]
            with training_precision(device):
                found = network(torch.stack([sample.frames for sample in samples]).to(device))
            empty = torch.tensor([not len(sample.boxes) for sample in samples])
            scores.append(found.objectness.amax(1).sigmoid().cpu() * empty)
        everything = torch.cat(scores)
        return everything.topk(math.ceil(HARD_SHARE * len(everything))).indices.tolist()

    def _draw(self, rng: np.random.Generator) -> Sample:
        train = self.train
        if not train.crop:
            return self.window(self.footage.any_frame(rng), None)
        if self.hard and rng.random() < train.mined_share:
            return self._negative(self.hard[rng.integers(len(self.hard))])
        return self._crop(rng.random() < train.background_share, rng)

    def _negative(self, seed: int) -> Sample:
        return self._crop(True, np.random.default_rng([self.train.seed, seed, 0, 2]))

    def _crop(self, background: bool, rng: np.random.Generator) -> Sample:
        train = self.train
        assert train.crop
        rendered = train.rendered_share > 0 and rng.random() < train.rendered_share
        changed = train.camera_share > 0 and (rendered or rng.random() < train.camera_share)
        times = np.array(self.model.offsets) * self.footage.frame_step_s
        if changed and (rate := frame_rate(rng)):
            times = at_rate(times, rate)
        if rendered:
            film, boxes, classes = self._rendered(background, train.crop, times, rng)
        else:
            zoom = log_uniform(rng, *ZOOMS) if changed and rng.random() < 0.6 else 1.0
            sample = self._real(background, train.crop, times, zoom, rng)
            if not changed:
                return self._within_reach(sample)
            film, boxes, classes = as_film(sample.frames.numpy()), sample.boxes, sample.classes
        if changed:
            film = through_a_camera(film, contrast_in(film[len(film) // 2], boxes, rng), rng)
        else:
            film = film.clip(0, 255).astype(np.uint8)
        frames = torch.from_numpy(film).permute(0, 3, 1, 2)
        if rendered and train.starting_model:
            whole = np.array([[0, 0, train.crop, train.crop]], float)
            return Sample(frames, None, whole, np.array([REHEARSED]))
        return self._within_reach(Sample(frames, None, boxes, classes, ALTERED_BOX_WEIGHT))

    def _within_reach(self, sample: Sample) -> Sample:
        if not (limit := self.train.max_box_px):
            return sample
        sizes = sample.boxes[:, 2:].max(1, initial=0)
        kept, classes = (
            sizes <= IGNORED_UP_TO * limit,
            np.where(sizes > limit, IGNORED, sample.classes),
        )
        return sample._replace(boxes=sample.boxes[kept], classes=classes[kept])

    def _rendered(
        self, background: bool, crop: int, times: Array, rng: np.random.Generator
    ) -> tuple[Array, Array, Array]:
        stage = Stage(crop, times, partial(backdrop, self.footage, crop, times, rng))
        place, largest = crop * rng.uniform(0.1, 0.9, 2), self.train.max_box_px or crop
        if background and not (self.train.max_box_px and rng.random() < 0.1):
            film = cluttered_scene(stage, place, log_uniform(rng, 5, largest), rng).film
            return film, np.zeros((0, 4)), np.zeros(0, int)
        span = log_uniform(rng, 3, 0.85 * largest) if rng.random() < 0.5 else rng.uniform(8, 30)
        if background:  # a part of something too large for this scale
            span = log_uniform(rng, IGNORED_UP_TO * largest, 300)
            place += rng.normal(0, span / 6, 2)
        film, boxes, labels = flying_scene(stage, place, span, rng)
        boxes = boxes[:, len(times) // 2] + self.train.rendered_margin_px * np.array(
            [-0.5, -0.5, 1, 1]
        )
        return film, *_in_crop(
            boxes, np.array([self.footage.classes.index(n) for n in labels]), (crop, crop)
        )

    def _real(
        self, background: bool, crop: int, times: Array, zoom: float, rng: np.random.Generator
    ) -> Sample:
        train, footage = self.train, self.footage
        if background and (dismissed := footage.any_labelled_clutter(rng)):
            labelled, box = dismissed
            point = box[:2] + box[2:] / 2
        elif background:
            labelled = footage.any_frame(rng)
            if not (train.clutter_share and rng.random() < train.clutter_share):
                region = anywhere(footage.frames[labelled.clip], (crop, crop), rng)
                return self.window(labelled, region, times)
            point = footage.any_clutter(labelled.clip, rng)
        else:
            labelled, box = footage.any_object(rng, train.class_balance)
            point = box[:2] + box[2:] / 2
            if train.max_box_px and zoom * box[2:].max() > train.max_box_px:
                # As a coarser scale has it.
                zoom = max(rng.uniform(0.4, 1) * train.max_box_px / box[2:].max(), 0.25)
        jitter = train.scale_jitter
        side = round(crop / zoom * (np.exp(rng.uniform(-jitter, jitter)) if jitter else 1))
        corner = point - rng.uniform(0.05, 0.95, 2) * side
        region = inside(footage.frames[labelled.clip], corner, (side, side))
        sample = rescale(self.window(labelled, region, times), (crop, crop))
        if not background and train.paste_share and rng.random() < train.paste_share:
            return paste(sample, self._real(True, crop, times, 1, rng))
        return sample

    def _finish(self, window: Sample, rng: np.random.Generator) -> Sample:
        window, size = augment(window, self.train, rng), self.model.resize
        boxes = scaled_boxes(window, size) if size else window.boxes
        return Sample(
            detector_input(window.frames, window.flows, size), None, boxes, window.classes
        )

    def window(
        self, labelled: LabelledFrame, region: Region | None, times: Array | None = None
    ) -> Sample:
        """`times` are in seconds from the labelled frame. By default, they are the model's."""
        if times is None:
            times = np.array(self.model.offsets) * self.footage.frame_step_s
        shard, indices = self.footage.frames[labelled.clip], self.footage.nearest(labelled, times)
        flows = None
        if region and self.flow and np.diff(indices).max() <= 1:  # stored flow is frame to frame
            stored = self.footage.flow[labelled.clip].read(indices[1:], region)
            stored[indices[1:] == indices[:-1]] = 0  # a repeated frame does not move
            flows = torch.from_numpy(stored)
        if region and self.model.stabilised:
            frames = stabilised(shard, indices, region)
        else:
            frames = shard.read(indices, region)
        x, y, width, height = region or (0, 0, shard.width, shard.height)
        boxes, classes = _in_crop(labelled.boxes - (x, y, 0, 0), labelled.classes, (width, height))
        return Sample(torch.from_numpy(frames), flows, boxes, classes)


def _in_crop(boxes: Array, classes: Array, size: Size) -> tuple[Array, Array]:
    """An object cut by the crop's edge is neither a fair example nor background."""
    touching = intersections(boxes, np.array([[0, 0, *size]]))[:, 0] > 0
    centres = boxes[:, :2] + boxes[:, 2:] / 2
    whole = ((centres >= 0) & (centres < size)).all(axis=1)
    return boxes[touching], np.where(whole, classes, IGNORED)[touching]
