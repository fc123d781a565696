"""Each row of the papers' tables, at its full width, by params alone."""

import math
from itertools import islice

import pytest
import torch
from helpers import model_of

from dronesift.flow.settings import FlowSettings
from dronesift.inference.stream import Stream
from dronesift.models.card import load_model
from dronesift.models.model import Model
from dronesift.models.predict_settings import PredictSettings
from dronesift.models.settings import TrainSettings
from dronesift.models.yolo.settings import YOLOV5_SIZES
from dronesift.project.layout import preset_detectors
from dronesift.training.checkpoints import Checkpoint
from dronesift.training.footage import Footage
from dronesift.training.train import train_model
from dronesift.video.reader import ClipReader

pytestmark = pytest.mark.slow
FULL = {"width": 1, "depth": 1}
YOLOV5S = {"width": 0.5, "depth": 0.33}
INPUTS = {"window": 9}, {"window": 9, "input": "flow"}
OLDER = [{"backbone": "yolov3"} | FULL, {"backbone": "yolov4"} | FULL]
MODELS = [
    *(model_of(width=width, depth=depth) for width, depth in YOLOV5_SIZES),
    *(model_of(**backbone) for backbone in OLDER),
    *(model_of(**backbone, **inputs) for backbone in (*OLDER, YOLOV5S) for inputs in INPUTS),
    model_of(backbone="faster_rcnn", **FULL),
    model_of(backbone="faster_rcnn", width=0.25),
    model_of(backbone="cascade_rcnn", **FULL),
    model_of(backbone="efficientdet", resize=(128, 128), **FULL),
    model_of(backbone="ssd", resize=(300, 300)),
]


@pytest.fixture
def stepped(prepared, tmp_path, monkeypatch):
    """Trains for one step, and checks that it moved every network from first layer to last."""
    frames, flow, labels = prepared
    monkeypatch.setattr(Checkpoint, "save", lambda *_: None)  # up to a gigabyte

    def step(settings, train, footage=labels):
        model, histories = train_model(
            Footage(footage, frames, flow), settings, train, FlowSettings(), tmp_path
        )
        torch.manual_seed(train.seed)
        start = Model(model.card)
        for network, history in histories.items():
            assert len(history.losses) == 1 and math.isfinite(history.losses[0])
            name, first = next(start.get_submodule(network).named_parameters(network))
            assert 0 < (first - torch.from_numpy(model.weights[name])).abs().max() < 0.01
        return model

    return step


@pytest.mark.parametrize("settings", MODELS, ids=lambda settings: settings.method)
def test_it_trains_a_step_saves_loads_and_predicts(settings, stepped, prepared, footage, tmp_path):
    train = TrainSettings(
        steps=1, batch=2, crop=None if settings.resize else 64, learning_rate=1e-5
    )
    boxes = prepared[2].dropna(subset="label")  # SSD learns nothing from an empty frame
    stepped(settings, train, boxes).save(tmp_path / "model")
    stream = Stream(load_model(tmp_path / "model"), PredictSettings(min_score=1e-6), only={1})
    (tmp_path / "model").unlink()
    _, result, _ = stream.run(islice(ClipReader(footage / "synthetic_000.mp4"), 3))
    assert len(result.detections) and set(result.detections.labels) <= {"bird", "drone"}


@pytest.mark.parametrize("key", preset_detectors("paper"))
def test_the_paper_preset_takes_a_step_at_the_papers_resolution(key, stepped):
    detector, one = (
        preset_detectors("paper")[key],
        {"steps": 1, "epochs": None, "batch": 1, "accumulate": 1},
    )
    if key == "cudm":
        one["predictor"] = detector.train.predictor.model_copy(update=one)
    model = stepped(detector.model, detector.train.model_copy(update=one))
    assert model.card.model.resize == ((480, 480) if key == "cudm" else (1920, 1080))
