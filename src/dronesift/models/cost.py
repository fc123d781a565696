"""What a model's networks cost, counted on networks that hold no memory."""

import pandas as pd
import torch
from torch.utils.flop_counter import FlopCounterMode

from dronesift.common.settings import ModelSettings
from dronesift.models.card import ModelCard
from dronesift.models.model import build_detector
from dronesift.models.predictor import Predictor
from dronesift.motion.change_gate import OPERATIONS_PER_PIXEL


def with_costs(timeline: pd.DataFrame, card: ModelCard) -> pd.DataFrame:
    """A gated model's timeline gains what each network would cost at each frame."""
    if not card.model.predictor and card.model.backbone != "sift":
        return timeline
    costs = [
        {"width": w, "height": h} | gflop_per_frame(card.model, len(card.classes), (w, h))
        for w, h in set(zip(timeline["width"], timeline["height"], strict=True))
    ]
    return timeline.merge(pd.DataFrame(costs), how="left")


def gflop_per_frame(
    settings: ModelSettings, classes: int, size: tuple[int, int]
) -> dict[str, float]:
    """Only convolutions count; a multiply-add is two."""
    width, height = settings.resize or size
    with torch.device("meta"):
        window = torch.empty(1, settings.pictures, 3, height, width, dtype=torch.uint8)
        costs = {"detector_gflop": _gflop(build_detector(settings, classes), window)}
        if gate := settings.predictor:
            past = torch.empty(1, gate.past_frames, 3, *gate.size[::-1])
            costs["gate_gflop"] = _gflop(Predictor(gate), past)
    if settings.backbone == "sift":
        costs["gate_gflop"] = OPERATIONS_PER_PIXEL * width * height / 1e9
    return costs


def _gflop(network: torch.nn.Module, example: torch.Tensor) -> float:
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        network.eval()(example)
    return counter.get_total_flops() / 1e9
