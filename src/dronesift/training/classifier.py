"""Train a track classifier, and calibrate it on clips that it did not train on."""

import math
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dronesift.boxes import Array
from dronesift.models.classifier import ClassifierNetwork
from dronesift.models.device import best_device
from dronesift.models.export import traced
from dronesift.models.losses import Losses
from dronesift.models.settings import ModelSettings
from dronesift.tracking.crops import PLANES, SIDE
from dronesift.training.batches import Batch
from dronesift.training.bursts import NO_CLIP, BurstBatches, BurstSource, Samples, logits_of
from dronesift.training.checkpoints import Checkpoint
from dronesift.training.footage import Footage
from dronesift.training.loop import History, Objective, fit
from dronesift.training.settings import ClassifierSettings

SAMPLES = "samples.npz"
SMOOTHING = 0.02  # some samples are too small to name
REFERENCE_TRACKS, REFERENCE_BURSTS = 5000, 4
CALIBRATION_SHARE = 0.03  # as many samples as this share of the training ones


def train_classifier(
    training: Footage,
    validation: Footage | None,
    model: ModelSettings,
    settings: ClassifierSettings,
    checkpoints: Path,
) -> tuple[dict[str, Array], History]:
    """Its tensors, as a model file holds them. It resumes from whatever is in `checkpoints`."""
    torch.manual_seed(settings.seed)
    reach_s = model.offsets[-1] * training.frame_step_s
    network = ClassifierNetwork(settings.width, len(training.classes))
    network.to(best_device())

    def losses(batch: Batch) -> Losses:
        logits = network(batch.pictures)
        loss = functional.cross_entropy(
            logits, batch.targets, reduction="sum", label_smoothing=SMOOTHING
        )
        return Losses({"class": loss}, len(logits))

    batches = BurstBatches(
        BurstSource(training, training.classes, reach_s, settings), checkpoints / SAMPLES
    )
    checkpoint = Checkpoint(checkpoints / "classifier.pt")
    history = fit(Objective(network, losses), batches, checkpoint, "classifier")

    fresh = settings.model_copy(update={"rendered_share": 0})
    source = BurstSource(validation or training, training.classes, reach_s, fresh, seed=1)
    bursts, classes, _ = source.draw_many(math.ceil(CALIBRATION_SHARE * settings.samples))
    temperature = _temperature(
        logits_of(network, torch.from_numpy(bursts)), torch.from_numpy(classes)
    )
    reference = _reference_tracks(network, batches.samples)
    return _tensors(network.cpu(), temperature) | reference, history


def _reference_tracks(network: ClassifierNetwork, samples: Samples) -> dict[str, Array]:
    """The features of some of what it has learnt, for `dronesift learn` to rehearse.

    A real track is a few bursts of one class in one clip. Any other is one burst long.
    """
    tracks: list[list[int]] = []
    growing: dict[tuple[int, int], list[int]] = {}
    for row, source in enumerate(
        zip(samples.clips.tolist(), samples.classes.tolist(), strict=True)
    ):
        growing.setdefault(source, []).append(row)
        if source[0] == NO_CLIP or len(growing[source]) == REFERENCE_BURSTS:
            tracks.append(growing.pop(source))
    real = [rows for rows in tracks if len(rows) > 1][: REFERENCE_TRACKS // 2]
    tracks = real + [rows for rows in tracks if len(rows) == 1][: REFERENCE_TRACKS // 2]
    if not tracks:
        return {}
    bursts = torch.from_numpy(samples.bursts[np.concatenate(tracks)])
    each = logits_of(network.features, bursts).float().split(list(map(len, tracks)))
    return {
        "reference": torch.stack([features.mean(0) for features in each]).half().numpy(),
        "reference_classes": samples.classes[[rows[0] for rows in tracks]].astype(np.int16),
    }


def _temperature(logits: Tensor, classes: Tensor) -> float:
    """The one that makes the right answers likeliest."""
    tried = np.geomspace(0.5, 4, 25).tolist()
    return min(tried, key=lambda t: functional.cross_entropy(logits / t, classes).item())


def _tensors(network: ClassifierNetwork, temperature: float) -> dict[str, Array]:
    head = torch.cat([network.head.weight, network.head.bias[:, None]], 1).detach() / temperature
    example = torch.zeros(2, PLANES, SIDE, SIDE, dtype=torch.int8)
    graph = traced(network.features, example, {0: "batch"}).SerializeToString()
    weights = {name: t.contiguous().numpy() for name, t in network.features.state_dict().items()}
    return weights | {"head": head.numpy(), "onnx": np.frombuffer(graph, np.uint8)}
