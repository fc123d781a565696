"""The one training loop. It knows neither the network nor the loss."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from statistics import fmean

import torch
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from dronesift.common.errors import DronesiftError
from dronesift.common.progress import progress
from dronesift.models.device import device_in_words, out_of_memory_means, reseed, training_precision
from dronesift.models.losses import Losses
from dronesift.models.settings import Schedule
from dronesift.training import distributed
from dronesift.training.batches import Batch, Batches
from dronesift.training.checkpoints import Checkpoint
from dronesift.training.dataloader import load_batches

MAX_GRADIENT_NORM = 10.0
SHOWN_LOSSES = 50  # the latest, whose mean is shown


@dataclass
class History:
    """By step. Times are of this run alone, and go into no output."""

    losses: list[float] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    waiting_s: list[float] = field(default_factory=list)  # for data


class Objective(nn.Module):
    """A network with its losses: DistributedDataParallel must see the whole forward pass."""

    def __init__(self, network: nn.Module, losses: Callable[[Batch], Losses]) -> None:
        super().__init__()
        self.network, self.losses = network, losses

    def forward(self, batch: Batch) -> Losses:
        with training_precision(batch.pictures.device):
            return self.losses(batch)


def fit(objective: Objective, batches: Batches, checkpoint: Checkpoint, name: str) -> History:
    """Minimise the sum of the losses. `name` is where params.yaml has the schedule."""
    network, schedule, steps = objective.network.train(), batches.schedule, len(batches)
    optimiser, history = _optimiser(network, schedule), History()
    if state := checkpoint.load():
        network.load_state_dict(state["network"])
        optimiser.load_state_dict(state["optimiser"])
        history.losses, batches.hard = state["history"].tolist(), state["hard"]

    shared = DistributedDataParallel(objective) if distributed.world_size() > 1 else objective
    remaining = range(len(history.losses), steps)
    loaded = _with_mining(network, batches, remaining)
    with out_of_memory_means(f"In params.yaml, raise {name}.accumulate or lower {name}.batch."):
        for step in (
            _shown(remaining, name, history) if distributed.is_main_process() else remaining
        ):
            started = time.perf_counter()
            pieces = next(loaded)
            history.waiting_s.append(time.perf_counter() - started)
            reseed(pieces[0].pictures.device, schedule.seed + step)  # baselines draw at random
            loss = accumulate_gradients(shared, pieces)
            if not math.isfinite(loss):
                raise DronesiftError(f"Diverged at step {step + 1}. Lower {name}.learning_rate.")
            for group in optimiser.param_groups:
                group["lr"] = learning_rate(schedule, step, steps)
            nn.utils.clip_grad_norm_(network.parameters(), MAX_GRADIENT_NORM, foreach=True)
            optimiser.step()
            history.losses.append(loss)
            history.seconds.append(time.perf_counter() - started)
            if distributed.is_main_process() and (checkpoint.due() or step + 1 == steps):
                states = {"network": network.state_dict(), "optimiser": optimiser.state_dict()}
                checkpoint.save(
                    states | {"history": torch.tensor(history.losses), "hard": batches.hard}
                )
    network.eval()
    return history


def _shown(steps: range, name: str, history: History) -> Iterator[int]:
    print(f"{name}: on {device_in_words()}", file=sys.stderr)
    if steps.start:
        print(f"{name}: resuming at step {steps.start} of {steps.stop}", file=sys.stderr)

    def recent_loss() -> str:
        return f"loss {fmean(history.losses[-SHOWN_LOSSES:]):.4g}"

    yield from progress(steps, name, len(steps), note=recent_loss)
    print(f"{name}: {steps.stop} steps, {recent_loss()}", file=sys.stderr)


def _with_mining(network: nn.Module, batches: Batches, steps: range) -> Iterator[list[Batch]]:
    """Halfway, the network is asked what it gets wrong, and is then shown more of that."""
    pieces, device = distributed.micro_batches(batches.schedule), next(network.parameters()).device
    half = max(len(batches) // 2, steps.start) if batches.mines else steps.stop
    yield from load_batches(batches, range(steps.start, half), pieces, device)
    if half < steps.stop:
        batches.hard = batches.hard or batches.false_alarms(network.eval())
        network.train()
        yield from load_batches(batches, range(half, steps.stop), pieces, device)


def accumulate_gradients(objective: nn.Module, pieces: list[Batch]) -> float:
    """Leave the gradients of the whole batch's loss, over all processes, and return that loss."""
    objective.zero_grad()
    totals = torch.zeros(2, device=pieces[0].pictures.device)  # the loss, and its divisor
    for piece in pieces:
        hold_back = isinstance(objective, DistributedDataParallel) and piece is not pieces[-1]
        with objective.no_sync() if hold_back else nullcontext():  # type: ignore[operator]
            sums, divisor = objective(piece)
            loss = torch.stack(list(sums.values())).sum()
            loss.backward()
        totals[0] += loss.detach()
        totals[1] += divisor
    total, whole = distributed.all_reduce(totals).tolist()
    gradients = [p.grad for p in objective.parameters() if p.grad is not None]
    # The processes' were averaged, not added.
    torch._foreach_mul_(gradients, distributed.world_size() / whole)
    return total / whole


def learning_rate(schedule: Schedule, step: int, steps: int) -> float:
    if schedule.decay == "none":
        return schedule.learning_rate
    warm_up = min((step + 1) / (0.05 * steps), 1)
    return schedule.learning_rate * warm_up * (1 + math.cos(math.pi * step / steps)) / 2


def _optimiser(network: nn.Module, schedule: Schedule) -> torch.optim.Optimizer:
    """With no weight decay this is the papers' Adam. Biases and BatchNorm never decay."""
    groups = [
        {
            "params": [p for p in network.parameters() if p.ndim > 1],
            "weight_decay": schedule.weight_decay,
        },
        {"params": [p for p in network.parameters() if p.ndim <= 1], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, schedule.learning_rate, fused=True)
