import numpy as np
import pytest
import torch
from helpers import VIDEOS

from dronesift.common.settings import (
    FlowSettings,
    ModelSettings,
    PredictorSettings,
    PredictSettings,
    SearchSettings,
    Thresholds,
    ThresholdSettings,
    TrainSettings,
)
from dronesift.dataset.discovery import Clip
from dronesift.evaluation.workload import calibrate_gate
from dronesift.inference import regions
from dronesift.inference.predict import predict_clips
from dronesift.inference.stream import Stream
from dronesift.models.card import ModelCard
from dronesift.models.detector import Detector
from dronesift.models.inputs import detector_input
from dronesift.models.model import Model
from dronesift.training.footage import Footage
from dronesift.training.sampling import DetectorBatches
from dronesift.video.reader import ClipReader

GATE = PredictorSettings(channels=2, size=(48, 32), residual=True, spacing=2)


def untrained(**settings):
    torch.manual_seed(0)
    flow = FlowSettings() if settings.get("input") == "flow" else None
    model, everywhere = ModelSettings(width=0.125, **settings), SearchSettings(gate=False)
    network = Model(ModelCard(classes=["drone"], model=model, flow=flow, search=everywhere))
    network.detector(torch.randint(0, 255, (2, model.pictures, 3, 64, 64)).byte())  # for BatchNorm
    return network.stored()


@pytest.fixture
def training_inputs(prepared):
    frames, flow, labels = prepared
    training = Footage(labels[labels["clip"] == "synthetic_001"], frames, flow)

    def inputs(model):
        batches = DetectorBatches(training, model, TrainSettings(steps=1), FlowSettings())
        windows = (batches.window(training[n], (0, 0, 96, 64)) for n in range(48))
        return [detector_input(w.frames, w.flows, model.resize)[None] for w in windows]

    return inputs


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"window": 9},
        {"window": 9, "input": "flow"},
        {"window": 3, "input": "flow", "resize": (70, 50), "backbone": "yolov3"},
    ],
    ids=str,
)
@pytest.mark.parametrize("every", [1, 5])
def test_the_sliding_stem_gives_what_training_does(
    settings, every, footage, training_inputs, monkeypatch
):
    model, fed = untrained(**settings), []
    detect = Detector.detect
    monkeypatch.setattr(Detector, "detect", lambda s, x, *a: fed.append(x) or detect(s, x, *a))
    list(Stream(model, only=range(0, 48, every)).run(ClipReader(footage / "synthetic_001.mp4")))
    stem = Model.of(model).detector.stem
    expected = [stem(window) for window in training_inputs(model.card.model)[::every]]
    torch.testing.assert_close(fed, expected, atol=1e-4, rtol=1e-4)


def test_sift_is_fed_the_pixels_that_training_is(footage, training_inputs, monkeypatch):
    model, fed = untrained(backbone="sift", taps=(2, 8)), []
    monkeypatch.setattr(
        regions, "region_network", lambda _: lambda x: fed.append(x) or np.zeros((1, 1, 6))
    )
    list(Stream(model).run(ClipReader(footage / "synthetic_001.mp4")))
    assert np.array_equal(fed, training_inputs(model.card.model))


def test_batching_for_a_gpu_changes_no_result(footage):
    def found(delay):
        stream = Stream(untrained(window=3), only=range(0, 48, 3))
        stream._search.delay = delay
        results = stream.run(ClipReader(footage / "synthetic_000.mp4"))
        return [(r.frame, r.detections.scores[:1].sum()) for r in results]

    assert np.array(found(6)) == pytest.approx(np.array(found(0)), abs=1e-5)


def test_results_come_in_order_after_the_declared_delay(footage):
    stream = Stream(untrained(window=9), only={7})
    ready = [
        [result.frame for result in stream.push(frame)]
        for frame in ClipReader(footage / "synthetic_000.mp4")
    ]
    assert stream.delay == 4
    assert ready == [[]] * 4 + [[n] for n in range(44)]
    assert [result.frame for result in stream.flush()] == [44, 45, 46, 47]


@pytest.mark.parametrize(
    "video", ["resolution_change.ts", "zeroed_middle.mkv", "single_frame.mp4", "odd_161x127.mp4"]
)
def test_every_frame_of_an_awkward_video_gets_one_result(video):
    frames = list(ClipReader(VIDEOS / video))
    stream = Stream(
        untrained(window=5, input="flow", predictor=GATE),
        PredictSettings(min_score=1e-4),
        only={0, 29, 30},
    )
    results = list(stream.run(frames))
    assert [result.frame for result in results] == [frame.index for frame in frames]
    boxes = results[0].detections.boxes
    assert (
        len(boxes)
        and (boxes >= 0).all()
        and (boxes[:, 0] + boxes[:, 2] <= frames[0].width + 1e-3).all()
    )


def test_the_live_gate_skips_the_frames_that_evaluation_says_it_would(footage, prepared):
    model, video = untrained(predictor=GATE), footage / "synthetic_000.mp4"
    _, timeline = predict_clips(
        model, {Clip("synthetic_000", video): set(range(48))}, PredictSettings()
    )
    settings = ThresholdSettings(gate={"keep_drone_frames": 0.5, "hold_s": 0.05}).gate
    gate, replayed = calibrate_gate(timeline, prepared[2], {"intensity": [1.0]}, settings)

    model = model.with_card(thresholds=Thresholds(score=0.5, gate=gate))
    searched = [result.searched for result in Stream(model).run(ClipReader(video))]
    assert searched == replayed["open"].tolist()
    assert 0 < sum(searched) < 48
