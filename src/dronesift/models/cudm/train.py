"""CUDM learns what drone-free footage looks like, and then trains its detector."""

import numpy as np
import torch

from dronesift.boxes import Region, intersections
from dronesift.classes import TARGET
from dronesift.common.errors import DronesiftError
from dronesift.models.cudm.frame_predictor import LOSS_WEIGHTS, FramePredictor, prediction_errors
from dronesift.models.cudm.settings import CudmTrainSettings, FramePredictorSettings
from dronesift.models.inputs import resized
from dronesift.models.losses import IGNORED, Losses
from dronesift.models.settings import Schedule
from dronesift.models.weights import ModelFile, TrainingCard
from dronesift.training.augment import Sample
from dronesift.training.batches import MAX_DRAWS, Batch, WindowBatches
from dronesift.training.films import anywhere
from dronesift.training.footage import Footage
from dronesift.training.loop import Objective
from dronesift.training.train import TrainingRun

MOTION_MARGIN = 32  # a drone this near a region may have been inside it a few frames earlier
CALIBRATION_SHARE = 0.1  # as many batches as this share of the predictor's training


def train(run: TrainingRun) -> ModelFile[TrainingCard]:
    predictor = run.model.predictor
    assert isinstance(predictor, FramePredictor) and isinstance(run.train, CudmTrainSettings)
    normal = PredictorBatches(run.footage, predictor.settings, run.train.predictor)
    normal.batch(0)  # fails here, not in a loader's process, when there is no normal footage
    run.fit("predictor", predictor_objective(predictor), normal, "train.predictor")
    normal_losses = _normal_losses(predictor, normal)
    run.fit_detector()
    return run.model.stored().with_card(normal_losses=normal_losses)


class PredictorBatches(WindowBatches):
    """Runs of drone-free frames, or regions of frames, at the scale that the gate will see."""

    def __init__(self, footage: Footage, model: FramePredictorSettings, schedule: Schedule) -> None:
        super().__init__(footage, schedule)
        self.model = model

    def _draw(self, rng: np.random.Generator) -> Sample:
        model, crop = self.model, self.schedule.crop
        size = (min(crop, model.size[0]), min(crop, model.size[1])) if crop else model.size
        for _ in range(MAX_DRAWS):
            number = int(rng.integers(len(self.footage)))
            labelled = self.footage[number]
            shard = self.footage.frames[labelled.clip]
            width = max(round(size[0] * shard.width / model.size[0]), 1)
            height = max(round(size[1] * shard.height / model.size[1]), 1)
            region = anywhere(shard, (width, height), rng)
            if labelled.frame >= model.reach and self._drone_free(number, region):
                indices = range(labelled.frame - model.reach, labelled.frame + 1, model.spacing)
                frames = resized(torch.from_numpy(shard.read(indices, region)), size)
                return Sample(frames, None, np.zeros((0, 4)), np.zeros(0, int))
        raise DronesiftError(
            "The training split has almost no drone-free frames for the gate to learn from. Add "
            "some, or set train.predictor.crop in params.yaml to learn from drone-free regions."
        )

    def _drone_free(self, number: int, region: Region) -> bool:
        now = self.footage[number]
        wider = np.array([region]) + MOTION_MARGIN * np.array([-1, -1, 2, 2])
        unwanted = (self.footage.classes.index(TARGET), IGNORED)
        for earlier in range(number, -1, -1):
            then = self.footage[earlier]
            if then.clip != now.clip or then.frame < now.frame - self.model.reach:
                break
            if intersections(then.boxes[np.isin(then.classes, unwanted)], wider).any():
                return False
        return True


def predictor_objective(predictor: FramePredictor) -> Objective:
    def losses(batch: Batch) -> Losses:
        errors = prediction_errors(predictor, batch.pictures)
        sums = {name: LOSS_WEIGHTS[name] * error.sum() for name, error in errors.items()}
        return Losses(sums, len(batch.pictures))

    return Objective(predictor, losses)


@torch.inference_mode()
def _normal_losses(predictor: FramePredictor, batches: PredictorBatches) -> dict[str, list[float]]:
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
