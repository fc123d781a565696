"""Train every network of one model."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from dronesift.common.settings import FlowSettings, ModelSettings, TrainSettings
from dronesift.models.card import ModelCard, StoredModel, load_model
from dronesift.models.device import best_device
from dronesift.models.export import to_int8
from dronesift.models.losses import Losses
from dronesift.models.model import Model
from dronesift.models.predictor import LOSS_WEIGHTS, Predictor, prediction_errors
from dronesift.training.checkpoints import Checkpoint
from dronesift.training.footage import Footage
from dronesift.training.loop import History, Objective, fit
from dronesift.training.sampling import Batch, DetectorBatches, PredictorBatches

CURVE_POINTS = 100
CALIBRATION_SHARE = 0.1  # as many batches as this share of the predictor's training
INT8_SAMPLES = 1024


def train_model(
    footage: Footage,
    settings: ModelSettings,
    train: TrainSettings,
    flow: FlowSettings,
    checkpoints: Path,
) -> tuple[StoredModel, dict[str, History]]:
    """The model, and each network's history. It resumes from whatever is in `checkpoints`."""
    torch.manual_seed(train.seed)
    card = ModelCard(
        classes=footage.classes, model=settings, flow=flow if settings.input == "flow" else None
    )
    model = Model(card)
    if train.pretrained:
        model.start_from(Model.of(load_model()))
    model.to(best_device())

    histories = {}
    if (predictor := model.predictor) and train.predictor:
        normal = PredictorBatches(footage, predictor.settings, train.predictor)
        normal.batch(0)  # fails here, not in a loader's process, when there is no normal footage
        checkpoint = Checkpoint(checkpoints / "predictor.pt")
        histories["predictor"] = fit(
            predictor_objective(predictor), normal, checkpoint, "train.predictor"
        )
        model.card = card.model_copy(update={"normal_losses": _normal_losses(predictor, normal)})

    batches = DetectorBatches(footage, settings, train, flow)
    objective = Objective(model.detector, lambda batch: model.detector.losses(*batch, train.loss))
    histories["detector"] = fit(
        objective, batches, Checkpoint(checkpoints / "detector.pt"), "train"
    )
    if settings.backbone != "sift":
        return model.stored(), histories
    seen = range(min(-(-INT8_SAMPLES // train.batch), len(batches)))
    graph = to_int8(model, (batches.batch(step).pictures for step in seen))
    return replace(model.stored(), int8=graph), histories


def predictor_objective(predictor: Predictor) -> Objective:
    def losses(batch: Batch) -> Losses:
        errors = prediction_errors(predictor, batch.pictures)
        sums = {name: LOSS_WEIGHTS[name] * error.sum() for name, error in errors.items()}
        return Losses(sums, len(batch.pictures))

    return Objective(predictor, losses)


@torch.inference_mode()
def _normal_losses(predictor: Predictor, batches: PredictorBatches) -> dict[str, list[float]]:
    """Percentiles of each loss, on fresh draws from the drone-free training footage."""
    device = next(predictor.parameters()).device
    fresh = range(len(batches), len(batches) + int(np.ceil(CALIBRATION_SHARE * len(batches))))
    errors = [
        prediction_errors(predictor, batches.batch(step).pictures.to(device)) for step in fresh
    ]
    return {
        name: np.percentile(torch.cat([e[name] for e in errors]).cpu(), range(101)).tolist()
        for name in LOSS_WEIGHTS
    }


def loss_curves(histories: dict[str, History]) -> pd.DataFrame:
    curves = []
    for network, history in histories.items():
        spans = np.array_split(np.array(history.losses), min(CURVE_POINTS, len(history.losses)))
        steps, means = np.cumsum([len(span) for span in spans]), [span.mean() for span in spans]
        curves.append(pd.DataFrame({"series": network, "step": steps, "loss": means}))
    return pd.concat(curves)
