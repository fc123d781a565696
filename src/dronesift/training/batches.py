"""Training batches. Each depends on the seed and step alone, so a resumed run repeats."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from dronesift.models.device import upload
from dronesift.models.settings import Schedule
from dronesift.training.augment import Sample
from dronesift.training.footage import Footage

MAX_DRAWS = 2000  # of a sample that has to meet some condition


class Batch(NamedTuple):
    pictures: Tensor  # (batch, n, 3, h, w) uint8
    targets: Tensor  # (boxes, 7): position in the batch, class number, x1, y1, x2, y2, weight


class Batches(ABC):
    def __init__(self, footage: Footage, schedule: Schedule) -> None:
        self.footage, self.schedule = footage, schedule
        self.hard: list[int] = []  # what `false_alarms` gave, halfway through

    def __len__(self) -> int:
        schedule = self.schedule
        return schedule.steps or (schedule.epochs or 0) * -(-len(self.footage) // schedule.batch)

    @abstractmethod
    def batch(self, step: int, items: Sequence[int] | None = None) -> Batch:
        """A step's whole batch, or some items of it."""

    @property
    def mines(self) -> bool:
        """Whether it learns from its false alarms in the second half of training."""
        return False

    def false_alarms(self, network: nn.Module) -> list[int]:
        return []


class WindowBatches(Batches):
    """A sample is read from the shards, and then finished: in a loader's process, or on a GPU."""

    large = False  # whether finishing is too much work for a loader

    def batch(self, step: int, items: Sequence[int] | None = None) -> Batch:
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
            stack, _, boxes, classes, _ = self._finish(window, rng)
            pictures.append(stack)
            low, size = boxes[:, :2], boxes[:, 2:]
            targets.append(
                np.column_stack(
                    [
                        np.full(len(low), position),
                        classes,
                        low,
                        low + size,
                        np.full(len(low), window.box_weight),
                    ]
                )
            )
        rows = torch.from_numpy(np.vstack(targets)).float()
        return Batch(torch.stack(pictures), upload(rows, pictures[0].device))

    @abstractmethod
    def _draw(self, rng: np.random.Generator) -> Sample: ...

    def _finish(self, window: Sample, rng: np.random.Generator) -> Sample:
        """The window's `frames` become all that the network is fed."""
        return window
