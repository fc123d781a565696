"""The one training loop. It knows neither the network nor the loss."""

import math
import sys
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader

from dronesift.common.errors import DronesiftError
from dronesift.common.parallel import worker_count
from dronesift.common.progress import progress
from dronesift.common.settings import Schedule
from dronesift.models.device import training_precision
from dronesift.training.checkpoints import Checkpoint
from dronesift.training.sampling import Batch, Batches

Losses = Callable[[Batch], dict[str, Tensor]]

MAX_GRADIENT_NORM = 10.0
MAX_LOADERS = 12


def fit(
    network: nn.Module, losses: Losses, batches: Batches, checkpoint: Checkpoint, name: str
) -> list[float]:
    """Minimise the sum of `losses`, and return its value at every step."""
    schedule, steps = batches.schedule, len(batches)
    device = next(network.parameters()).device
    optimiser = _optimiser(network, schedule)
    history: list[float] = []
    if state := checkpoint.load():
        network.load_state_dict(state["network"])
        optimiser.load_state_dict(state["optimiser"])
        history = state["history"].tolist()
        print(f"{name}: resuming at step {len(history)} of {steps}", file=sys.stderr)

    loaders = _share_cores(device)
    remaining = range(len(history), steps)
    loader = DataLoader(
        batches,
        batch_size=None,
        sampler=remaining,
        num_workers=loaders,
        pin_memory=device.type == "cuda",
    )
    network.train()
    for batch in progress(loader, name, len(remaining)):
        for group in optimiser.param_groups:
            group["lr"] = learning_rate(schedule, len(history), steps)
        with training_precision(device):
            parts = losses(Batch(*(tensor.to(device, non_blocking=True) for tensor in batch)))
        loss = torch.stack(list(parts.values())).sum()
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), MAX_GRADIENT_NORM, foreach=True)
        optimiser.step()
        history.append(loss.item())
        if not math.isfinite(history[-1]):
            raise DronesiftError(
                f"{name}: diverged at step {len(history)}. Lower its learning_rate."
            )
        if checkpoint.due() or len(history) == steps:
            states = {"network": network.state_dict(), "optimiser": optimiser.state_dict()}
            checkpoint.save(states | {"history": torch.tensor(history)})
    network.eval()
    return history


def _share_cores(device: torch.device) -> int:
    """How many processes load batches. The network's threads get the cores that are left."""
    cores = worker_count()
    loaders = min((cores + 2) // 4 if device.type == "cpu" else cores - 1, MAX_LOADERS)
    torch.set_num_threads(cores - loaders)
    return loaders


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
