"""CUDM's two networks."""

from torch import nn

from dronesift.models.cudm.frame_predictor import FramePredictor
from dronesift.models.cudm.settings import CudmSettings
from dronesift.models.yolo import network as yolo


def build(settings: CudmSettings, classes: int) -> dict[str, nn.Module]:
    return yolo.build(settings, classes) | {"predictor": FramePredictor(settings.predictor)}
