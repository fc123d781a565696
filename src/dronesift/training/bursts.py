"""The track classifier's samples: real and rendered objects, cut as a stream would cut them."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from dronesift.boxes import Array, intersections
from dronesift.classes import CLUTTER, TARGET
from dronesift.common.errors import DronesiftError
from dronesift.common.files import replacing
from dronesift.common.parallel import map_clips
from dronesift.models.device import training_precision
from dronesift.simulation.actors import log_uniform
from dronesift.simulation.camera import (
    at_rate,
    contrast_in,
    frame_rate,
    recorded,
    rescaled,
    through_a_camera,
)
from dronesift.simulation.flyers import Rng
from dronesift.simulation.scenes import Stage, cluttered_scene, flying_scene
from dronesift.tracking.crops import BURST, BURST_STEP_S, CONTEXT, burst, cut
from dronesift.training.batches import MAX_DRAWS, Batch, Batches
from dronesift.training.films import as_film, backdrop, inside, shifts_in, stabilised
from dronesift.training.footage import Footage, LabelledFrame
from dronesift.training.settings import ClassifierSettings

MAX_BOX_PX = 34  # a crop shows no more detail than this, so nothing is filmed larger
MAX_FILM_PX = 448
BOX_JITTER, SIZE_JITTER = 0.06, 0.15  # of a detector's boxes, as shares of their size
LUMA = np.array([0.299, 0.587, 0.114], np.float32)
RENDERED_CAMERA_SHARE = 0.8  # the rest are as crisp as a near object is, once it has been shrunk
RECORDED_SHARE = 0.35  # of those that go through a camera
PART_SHARE = 0.07  # of rendered clutter, that is a tail or a rotor of something much larger
CHUNK = 1000  # samples a job
NO_CLIP = -1
HARD_SHARE = 0.05  # of the samples, that count as hard


class Samples(NamedTuple):
    bursts: Array
    classes: Array  # numbers. Clutter's comes after all the others
    clips: Array  # numbers, for labelled objects; NO_CLIP for the rest


class BurstSource:
    """Each sample depends on the seed and its number alone."""

    def __init__(
        self,
        footage: Footage,
        classes: Sequence[str],
        reach_s: float,
        settings: ClassifierSettings,
        seed: int = 0,
    ) -> None:
        """`reach_s` is how far from its middle frame the model's window reaches."""
        self.footage, self.classes, self.settings = footage, list(classes), settings
        self.seed = seed
        self._clip_numbers = {clip: number for number, clip in enumerate(sorted(footage.frames))}
        self._times = np.array([*(BURST_STEP_S * np.arange(1 - BURST, 1)), -reach_s, reach_s])

    def draw_many(self, count: int) -> Samples:
        jobs = [range(start, min(start + CHUNK, count)) for start in range(0, count, CHUNK)]
        chunks = map_clips(self._draw_chunk, jobs, "samples")
        return Samples(*map(np.concatenate, zip(*chunks, strict=True)))

    def _draw_chunk(self, numbers: range) -> Samples:
        drawn = [self.draw(np.random.default_rng([self.seed, n, 2])) for n in numbers]
        return Samples(*map(np.array, zip(*drawn, strict=True)))

    def draw(self, rng: Rng) -> tuple[Array, int, int]:
        """One row of `Samples`."""
        settings = self.settings
        rendered, clutter = rng.random(2) < (settings.rendered_share, settings.clutter_share)
        changed = rng.random() < (
            RENDERED_CAMERA_SHARE * (settings.camera_share > 0)
            if rendered
            else settings.camera_share
        )
        times = self._times.copy()
        if changed and (rate := frame_rate(rng)):
            times[:BURST] = np.arange(1 - BURST, 1) * math.ceil(0.75 * BURST_STEP_S * rate) / rate
            times[BURST:] = at_rate(times[BURST:], rate)
        if rng.random() < 0.06:  # a track that has only just begun
            times[:BURST] = np.maximum(times[:BURST], times[rng.integers(1, BURST)])
        film, boxes, label, clip = (self._rendered if rendered else self._real)(
            times, clutter, changed, rng
        )
        if changed:
            film = through_a_camera(film, contrast_in(film[BURST - 1], boxes[-1:], rng), rng)
            if rng.random() < RECORDED_SHARE:
                film = recorded(film, times, contrast_in(film[BURST - 1], boxes[-1:], rng), rng)
        lumas = film @ LUMA
        size = boxes[:, 2:].max(1).mean() * math.exp(rng.normal(0, SIZE_JITTER))
        centres = boxes[:, :2] + boxes[:, 2:] / 2 + rng.normal(0, BOX_JITTER * size, (BURST, 2))
        # A frame that repeats has the same box.
        centres = centres[np.searchsorted(times[:BURST], times[:BURST], "right") - 1]
        crops = [cut(luma, x, y, size) for luma, (x, y) in zip(lumas, centres, strict=False)]
        planes = burst(crops, lumas[BURST - 1], [(luma, (0, 0)) for luma in lumas[BURST:]])
        return planes, len(self.classes) if clutter else self.classes.index(label), clip

    def _rendered(
        self, times: Array, clutter: bool, changed: bool, rng: Rng
    ) -> tuple[Array, Array, str, int]:
        span = log_uniform(rng, 4, 28) if rng.random() < 0.6 else rng.uniform(14, 28)
        margin = min(log_uniform(rng, 3, 20), MAX_BOX_PX - span)
        side = math.ceil(CONTEXT * 1.15 * (span + margin))
        place = side / 2 + rng.uniform(-0.5, 0.5, 2)
        stage = Stage(
            side, times, partial(backdrop, self.footage, side, times, rng), roam=0.3 * side
        )
        if clutter and rng.random() < PART_SHARE:
            whole = (span + margin) * rng.uniform(3, 7)
            scene = flying_scene(
                stage._replace(roam=3), place + rng.normal(0, whole / 5, 2), whole, rng
            )
            return (
                scene.film,
                np.tile([*(place - (span + margin) / 2), *[span + margin] * 2], (BURST, 1)),
                CLUTTER,
                NO_CLIP,
            )
        film, boxes, labels = (cluttered_scene if clutter else flying_scene)(
            stage, place, span, rng
        )
        return film, boxes[0, :BURST] + margin * np.array([-0.5, -0.5, 1, 1]), labels[0], NO_CLIP

    def _real(
        self, times: Array, clutter: bool, changed: bool, rng: Rng
    ) -> tuple[Array, Array, str, int]:
        footage = self.footage
        boxed = (
            footage.any_labelled_clutter(rng)
            if clutter
            else footage.any_object(rng, self.settings.class_balance)
        )
        labelled, box = boxed or self._clutter(rng)
        shard, frames = footage.frames[labelled.clip], footage.nearest(labelled, times)
        boxes, label = np.tile(box, (BURST, 1)).astype(float), CLUTTER
        if boxed:
            frames[:BURST], boxes, label = footage.followed(labelled, box, frames[:BURST])
            boxes[:, :2] -= shifts_in(shard, frames, BURST - 1)[:BURST]
        size, centres = boxes[:, 2:].max(), boxes[:, :2] + boxes[:, 2:] / 2
        reach = np.maximum(CONTEXT * 0.58 * size, abs(centres - centres[-1]).max(0) + 0.7 * size)
        width, height = (
            np.minimum(2 * reach, (shard.width, shard.height)).clip(8, MAX_FILM_PX).astype(int)
        )
        region = inside(shard, centres[-1] - (width / 2, height / 2), (int(width), int(height)))
        film = as_film(stabilised(shard, frames, region, BURST - 1))
        zoom = min(log_uniform(rng, 0.4, 1.5) if changed else 1, 1.5 * MAX_BOX_PX / size)
        new_size = max(round(width * zoom), 8), max(round(height * zoom), 8)
        boxes = (boxes - (*region[:2], 0, 0)) * np.tile(np.divide(new_size, (width, height)), 2)
        if changed:  # another detector would draw another margin
            grow = boxes[:, 2:] * (log_uniform(rng, 0.7, 1.15) - 1)
            boxes += np.hstack([-grow / 2, grow])
        clip = NO_CLIP if clutter else self._clip_numbers[labelled.clip]
        return rescaled(film, new_size), boxes, label, clip

    def _clutter(self, rng: Rng) -> tuple[LabelledFrame, Array]:
        """A box round some detail of a real frame, away from all that is labelled."""
        for _ in range(MAX_DRAWS):
            labelled, size = self.footage.any_frame(rng), log_uniform(rng, 10, 40)
            box = np.array([*(self.footage.any_clutter(labelled.clip, rng) - size / 2), size, size])
            if not intersections(labelled.boxes, box[None]).any():
                return labelled, box
        raise DronesiftError(
            "Labelled objects fill the training frames, so the classifier has no clutter to learn "
            "from. Set classifier.clutter_share to 0 in params.yaml."
        )


class BurstBatches(Batches):
    """Samples are costly to make, so each is used many times, turned and stretched anew."""

    def __init__(self, source: BurstSource, kept: Path) -> None:
        """The samples are `kept` in that file, for a run that resumes."""
        super().__init__(source.footage, source.settings)
        self.settings, self.target = source.settings, source.classes.index(TARGET)
        if not kept.exists():
            with replacing(kept) as scratch, scratch.open("wb") as file:
                np.savez(file, *source.draw_many(source.settings.samples))
        with np.load(kept) as samples:
            # A GPU's loaders share tensors, where each would get its own copy of an array.
            self.bursts, self.classes, self.clips = map(torch.from_numpy, samples.values())

    @property
    def samples(self) -> Samples:
        return Samples(self.bursts.numpy(), self.classes.numpy(), self.clips.numpy())

    def batch(self, step: int, items: Sequence[int] | None = None) -> Batch:
        count, rng = self.schedule.batch, np.random.default_rng([self.schedule.seed, step])
        rows = rng.integers(len(self.classes), size=count)
        if self.hard:
            mined = rng.random(count) < self.settings.mined_share
            rows[mined] = rng.choice(self.hard, mined.sum())
        planes, chance = (
            self.bursts[rows].float(),
            torch.from_numpy(rng.random((4, count, 1, 1, 1))),
        )
        planes = torch.where(chance[0] < 0.3, -planes, planes) * (0.8 + 0.4 * chance[1].float())
        turn, zoom = rng.normal(0, 0.07, count), np.exp(rng.uniform(-0.2, 0.08, count))
        cosine, sine, mirror = zoom * np.cos(turn), zoom * np.sin(turn), rng.choice([-1, 1], count)
        x, y = rng.normal(0, 0.04, (2, count))
        matrices = np.array([[mirror * cosine, -sine, x], [mirror * sine, cosine, y]], np.float32)
        grid = functional.affine_grid(
            torch.from_numpy(matrices).permute(2, 0, 1), list(planes.shape), False
        )
        planes = functional.grid_sample(planes, grid, padding_mode="border", align_corners=False)
        chosen = slice(None) if items is None else list(items)
        return Batch(planes[chosen], self.classes[rows][chosen])

    @property
    def mines(self) -> bool:
        return self.settings.mined_share > 0

    def false_alarms(self, network: nn.Module) -> list[int]:
        """What it most takes for a drone, or for anything that flies, and is not."""
        chances = logits_of(network, self.bursts).softmax(1)
        wrong = torch.where(
            self.classes == chances.shape[1] - 1, 1 - chances[:, -1], chances[:, self.target]
        )
        wrong[self.classes == self.target] = 0
        return wrong.topk(math.ceil(HARD_SHARE * len(wrong))).indices.tolist()


@torch.inference_mode()
def logits_of(network: nn.Module, bursts: Tensor) -> Tensor:
    device = next(network.parameters()).device
    with training_precision(device):
        return torch.cat([network(part.to(device)).cpu() for part in bursts.split(256)])
