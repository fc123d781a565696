"""What a model's networks cost, counted on networks that hold no memory."""

import pandas as pd
import torch
from torch.utils.flop_counter import FlopCounterMode

from dronesift.boxes import Size
from dronesift.models.settings import ModelSettings
from dronesift.models.weights import TrainingCard


def with_costs(timeline: pd.DataFrame, card: TrainingCard) -> pd.DataFrame:
    """A gated model's timeline gains what each network would cost at each frame."""
    if not card.model.part("cost"):
        return timeline
    costs = [
        {"width": w, "height": h} | gflop_per_frame(card.model, len(card.classes), (w, h))
        for w, h in set(zip(timeline["width"], timeline["height"], strict=True))
    ]
    return timeline.merge(pd.DataFrame(costs), how="left")


def gflop_per_frame(settings: ModelSettings, classes: int, size: Size) -> dict[str, float]:
    width, height = settings.resize or size
    with torch.device("meta"):
        window = torch.empty(1, settings.pictures, 3, height, width, dtype=torch.uint8)
        detector = settings.part("network").build(settings, classes)["detector"]
        costs = {"detector_gflop": count_gflop(detector, window)}
        if gate := settings.part("cost"):
            costs["gate_gflop"] = gate.gate_gflop(settings, size)
    return costs


def count_gflop(network: torch.nn.Module, example: torch.Tensor) -> float:
    """Only convolutions count; a multiply-add is two."""
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        network.eval()(example)
    return counter.get_total_flops() / 1e9
