"""sift may start from the shipped model, and ends with an int8 copy of its network."""

import copy
from collections.abc import Callable
from dataclasses import replace

from dronesift.common.errors import DronesiftError
from dronesift.models.blocks import ConvBlock
from dronesift.models.head import BOX_FIELDS
from dronesift.models.losses import REHEARSED, Losses, detection_loss, rehearsal_loss
from dronesift.models.model import Model
from dronesift.models.sift.quantise import to_int8
from dronesift.models.weights import ModelFile, TrainingCard, read_model_file
from dronesift.training import distributed
from dronesift.training.batches import Batch
from dronesift.training.train import TrainingRun

INT8_SAMPLES = 1024


def train(run: TrainingRun) -> ModelFile[TrainingCard]:
    if path := run.train.starting_model:
        start_from(run.model, Model.of(read_model_file(path, TrainingCard)))
    batches = run.fit_detector(_with_rehearsal(run) if path else None)
    if not distributed.is_main_process():  # it would not be saved
        return run.model.stored()
    seen = range(min(-(-INT8_SAMPLES // run.train.batch), len(batches)))
    graph = to_int8(run.model, (batches.batch(step).pictures for step in seen))
    return replace(run.model.stored(), int8=graph)


def _with_rehearsal(run: TrainingRun) -> Callable[[Batch], Losses]:
    """It learns from the labels on real samples, and keeps its old answers on rendered ones."""
    detector, train = run.model.detector, run.train
    earlier = copy.deepcopy(detector).eval().requires_grad_(False)
    for block in detector.modules():
        if isinstance(block, ConvBlock):
            block.keeps_statistics = True  # one site's would not suit any other footage

    def losses(batch: Batch) -> Losses:
        found = detector(batch.pictures)
        sums, divisor = detection_loss(found, batch.targets, train.loss, train.min_quality)
        if len(items := batch.targets[batch.targets[:, 1] == REHEARSED, 0].long()):
            sums["rehearsal"] = rehearsal_loss(found, earlier(batch.pictures[items]), items)
        return Losses(sums, divisor)

    return losses


def start_from(model: Model, other: Model) -> None:
    """Take another model's weights. Classes carry over by name, and new ones start fresh."""
    if other.card.model != model.card.model:
        shape = other.card.model.model_dump_json(exclude_defaults=True)
        raise DronesiftError(f"params.yaml: `pretrained` needs that model's settings: {shape}")
    ours, theirs = model.state_dict(), other.state_dict()
    our_fields, their_fields = (BOX_FIELDS + len(m.card.classes) for m in (model, other))
    fields = [(n, n) for n in range(BOX_FIELDS)] + [
        (BOX_FIELDS + number, BOX_FIELDS + other.card.classes.index(name))
        for number, name in enumerate(model.card.classes)
        if name in other.card.classes
    ]
    for name, weights in ours.items():
        if not name.startswith("detector.head."):
            weights.copy_(theirs[name])
            continue
        for to, source in fields:  # each anchor has a run of fields
            weights[to::our_fields] = theirs[name][source::their_fields]
