"""What CUDM's gate costs."""

import torch

from dronesift.boxes import Size
from dronesift.models.cost import count_gflop
from dronesift.models.cudm.frame_predictor import FramePredictor
from dronesift.models.cudm.settings import CudmSettings


def gate_gflop(settings: CudmSettings, size: Size) -> float:
    gate = settings.predictor
    return count_gflop(FramePredictor(gate), torch.empty(1, gate.past_frames, 3, *gate.size[::-1]))
