"""Batches on the device by the time that the loop wants them."""

import multiprocessing
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from dronesift.common.parallel import worker_count
from dronesift.training import distributed
from dronesift.training.augment import Sample
from dronesift.training.batches import Batch, Batches, WindowBatches

Loaded = TypeVar("Loaded", Batch, Sample)

MAX_LOADERS = 16


def load_batches(
    batches: Batches, steps: range, pieces: list[list[int]], device: torch.device
) -> Iterator[list[Batch]]:
    """For each step, a batch for each of `pieces`."""
    if isinstance(batches, WindowBatches) and batches.large and device.type == "cuda":
        yield from finished_on_device(batches, steps, pieces, device)
        return
    wanted = ((step, piece) for step in steps for piece in pieces)
    ready = _loaded(batches.batch, wanted, device, ahead=len(pieces))
    for _ in steps:
        yield [next(ready) for _ in pieces]


def finished_on_device(
    batches: WindowBatches, steps: range, pieces: list[list[int]], device: torch.device
) -> Iterator[list[Batch]]:
    """Loaders only read. Flow, augmentation and resizing are the device's work."""
    items, echo = list(chain(*pieces)), batches.schedule.echo
    reads = range(steps.start - steps.start % echo, steps.stop, echo)
    wanted = ((step, item) for step in reads for item in items)
    ready = _loaded(batches.read, wanted, device, ahead=len(items))
    for _, run in groupby(steps, lambda step: step // echo):
        windows = {item: batches.with_flow(next(ready)) for item in items}
        for step in run:
            yield [batches.finish(step, {item: windows[item] for item in p}) for p in pieces]


class _Calls(Dataset[Loaded], Generic[Loaded]):
    def __init__(self, function: Callable[..., Loaded]) -> None:
        self.function: Callable[..., Loaded] = function

    def __getitem__(self, arguments: tuple[Any, ...]) -> Loaded:
        return self.function(*arguments)


def _loaded(
    load: Callable[..., Loaded], wanted: Iterable[Any], device: torch.device, ahead: int
) -> Iterator[Loaded]:
    loaders = _share_cores(device)
    # A fork would copy the state of CUDA's and NCCL's threads, and can hang on it.
    may_fork = device.type == "cpu" and distributed.world_size() == 1
    # Loaders start one after another, and each would spend seconds on importing torch.
    multiprocessing.set_forkserver_preload(["dronesift.training.train"])
    loader: DataLoader[Loaded] = DataLoader(
        _Calls(load),
        batch_size=None,
        sampler=wanted,
        num_workers=loaders,
        multiprocessing_context="forkserver" if loaders and not may_fork else None,
        collate_fn=_unchanged,
        pin_memory=device.type == "cuda",
    )
    return _uploaded(loader, device, ahead) if device.type == "cuda" else iter(loader)


def _unchanged(sample: Any) -> Any:
    return sample


def _uploaded(samples: Iterable[Loaded], device: torch.device, ahead: int) -> Iterator[Loaded]:
    """Copies go on a stream of their own, `ahead` samples early, while the GPU computes."""
    copying, computing = torch.cuda.Stream(device), torch.cuda.current_stream(device)
    queue: deque[tuple[Loaded, torch.cuda.Event]] = deque()

    def copy(field: Any) -> Any:
        if isinstance(field, Tensor):
            field = field.to(device, non_blocking=True)
            field.record_stream(computing)
        return field

    def oldest() -> Loaded:
        sample, copied = queue.popleft()
        computing.wait_event(copied)
        return sample

    for sample in samples:
        with torch.cuda.stream(copying):
            queue.append((type(sample)(*map(copy, sample)), copying.record_event()))
        if len(queue) > ahead:
            yield oldest()
    while queue:
        yield oldest()


def _share_cores(device: torch.device) -> int:
    """How many processes load batches. The network's threads get the cores that are left."""
    cores = max(worker_count() // distributed.local_world_size(), 1)
    loaders = min((cores + 2) // 4 if device.type == "cpu" else cores - 1, MAX_LOADERS)
    torch.set_num_threads(cores - loaders)
    return loaders
