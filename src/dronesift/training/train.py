"""Train every network of one model."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from dronesift.common.settings import FlowSettings, ModelSettings, TrainSettings
from dronesift.models.card import SHIPPED, ModelCard
from dronesift.models.device import best_device
from dronesift.models.losses import detection_loss
from dronesift.models.model import Model
from dronesift.models.predictor import LOSS_WEIGHTS, Predictor, prediction_errors
from dronesift.training.checkpoints import Checkpoint
from dronesift.training.footage import Footage
from dronesift.training.loop import fit
from dronesift.training.sampling import Batch, DetectorBatches, PredictorBatches

CURVE_POINTS = 100
CALIBRATION_SHARE = 0.1  # as many batches as this share of the predictor's training


def train_model(
    footage: Footage,
    settings: ModelSettings,
    train: TrainSettings,
    flow: FlowSettings,
    checkpoints: Path,
) -> tuple[Model, pd.DataFrame]:
    """The model and its training curve. It resumes from whatever is in `checkpoints`."""
    torch.manual_seed(train.seed)
    torch.backends.cudnn.deterministic = True
    card = ModelCard(
        classes=footage.classes, model=settings, flow=flow if settings.input == "flow" else None
    )
    model = Model(card)
    if train.pretrained:
        model.start_from(Model.load(SHIPPED))
    model.to(best_device())

    def detector_losses(batch: Batch) -> dict[str, Tensor]:
        return detection_loss(model.detector(batch.pictures), batch.targets, train.loss)

    histories = {}
    if (predictor := model.predictor) and train.predictor:

        def predictor_losses(batch: Batch) -> dict[str, Tensor]:
            errors = prediction_errors(predictor, batch.pictures)
            return {name: LOSS_WEIGHTS[name] * error.mean() for name, error in errors.items()}

        normal = PredictorBatches(footage, predictor.settings, train.predictor)
        normal[0]  # fails here, not inside a loader's process, when there is no normal footage
        checkpoint = Checkpoint(checkpoints / "predictor.pt")
        histories["predictor"] = fit(predictor, predictor_losses, normal, checkpoint, "predictor")
        model.card = card.model_copy(update={"normal_losses": _normal_losses(predictor, normal)})

    batches = DetectorBatches(footage, settings, train)
    checkpoint = Checkpoint(checkpoints / "detector.pt")
    histories["detector"] = fit(model.detector, detector_losses, batches, checkpoint, "detector")
    return model, pd.concat(_curve(name, losses) for name, losses in histories.items())


@torch.inference_mode()
def _normal_losses(predictor: Predictor, batches: PredictorBatches) -> dict[str, list[float]]:
    """Percentiles of each loss, on fresh draws from the drone-free training footage."""
    device = next(predictor.parameters()).device
    fresh = range(len(batches), len(batches) + int(np.ceil(CALIBRATION_SHARE * len(batches))))
    errors = [prediction_errors(predictor, batches[step].pictures.to(device)) for step in fresh]
    return {
        name: np.percentile(torch.cat([e[name] for e in errors]).cpu(), range(101)).tolist()
        for name in LOSS_WEIGHTS
    }


def _curve(network: str, losses: list[float]) -> pd.DataFrame:
    spans = np.array_split(np.array(losses), min(CURVE_POINTS, len(losses)))
    steps = np.cumsum([len(span) for span in spans])
    return pd.DataFrame({"series": network, "step": steps, "loss": [span.mean() for span in spans]})
