"""The processes that train one model together under torchrun. Without it, there is one."""

import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, distributed

from dronesift.common.errors import DronesiftError
from dronesift.models.device import best_device
from dronesift.models.settings import Schedule


@contextmanager
def process_group() -> Iterator[None]:
    """With DRONESIFT_TORCHRUN set, this script starts again under torchrun, with those options."""
    if not distributed.is_torchelastic_launched():
        if options := os.environ.get("DRONESIFT_TORCHRUN"):
            torchrun = [sys.executable, "-m", "torch.distributed.run", *shlex.split(options)]
            os.execv(sys.executable, [*torchrun, *sys.argv])
        yield
        return
    if (device := best_device()).type == "cuda":
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    yield
    distributed.destroy_process_group()


def world_size() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def _rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def is_main_process() -> bool:
    """One process prints and writes for all."""
    return _rank() == 0


def local_world_size() -> int:
    return int(os.environ.get("LOCAL_WORLD_SIZE", 1))


def micro_batches(schedule: Schedule) -> list[list[int]]:
    """This process's items of each batch, in the pieces that it takes one after another."""
    count = world_size() * schedule.accumulate
    if count > schedule.batch:
        raise DronesiftError(
            f"params.yaml: a batch of {schedule.batch} is too small for {world_size()} processes "
            f"with `accumulate: {schedule.accumulate}`. Raise `batch`, or start fewer."
        )
    shares = np.array_split(np.arange(schedule.batch), count)
    return [piece.tolist() for piece in shares[_rank() :: world_size()]]


def all_reduce(values: Tensor) -> Tensor:
    if world_size() > 1:
        distributed.all_reduce(values)
    return values
