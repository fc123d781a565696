"""Train every network of one model."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from dronesift.flow.settings import FlowSettings
from dronesift.models.device import best_device
from dronesift.models.losses import Losses
from dronesift.models.model import Model
from dronesift.models.settings import ModelSettings, TrainSettings
from dronesift.models.weights import ModelFile, TrainingCard
from dronesift.training.batches import Batch, Batches
from dronesift.training.checkpoints import Checkpoint
from dronesift.training.footage import Footage
from dronesift.training.loop import History, Objective, fit
from dronesift.training.sampling import DetectorBatches

CURVE_POINTS = 100


@dataclass
class TrainingRun:
    """What a family's `train` module works with. Without one, only the detector is fitted."""

    model: Model
    footage: Footage
    train: TrainSettings
    checkpoints: Path
    histories: dict[str, History] = field(default_factory=dict)

    def fit(self, name: str, objective: Objective, batches: Batches, schedule_key: str) -> None:
        checkpoint = Checkpoint(self.checkpoints / f"{name}.pt")
        self.histories[name] = fit(objective, batches, checkpoint, schedule_key)

    def fit_detector(self, losses: Callable[[Batch], Losses] | None = None) -> DetectorBatches:
        detector, card, loss = (
            self.model.detector,
            self.model.card,
            (self.train.loss, self.train.min_quality),
        )
        batches = DetectorBatches(self.footage, card.model, self.train, card.flow)
        objective = Objective(detector, losses or (lambda batch: detector.losses(*batch, *loss)))
        self.fit("detector", objective, batches, "train")
        return batches


def train_model(
    footage: Footage,
    settings: ModelSettings,
    train: TrainSettings,
    flow: FlowSettings,
    checkpoints: Path,
) -> tuple[ModelFile[TrainingCard], dict[str, History]]:
    """The model, and each network's history. It resumes from whatever is in `checkpoints`."""
    torch.manual_seed(train.seed)
    card = TrainingCard(
        classes=tuple(footage.classes),
        model=settings,
        flow=flow if settings.input == "flow" else None,
        frame_step_s=footage.frame_step_s,
    )
    run = TrainingRun(Model(card).to(best_device()), footage, train, checkpoints)
    if family := settings.part("train"):
        return family.train(run), run.histories
    run.fit_detector()
    return run.model.stored(), run.histories


def loss_curves(histories: dict[str, History]) -> pd.DataFrame:
    curves = []
    for network, history in histories.items():
        spans = np.array_split(np.array(history.losses), min(CURVE_POINTS, len(history.losses)))
        steps, means = np.cumsum([len(span) for span in spans]), [span.mean() for span in spans]
        curves.append(pd.DataFrame({"series": network, "step": steps, "loss": means}))
    return pd.concat(curves)
