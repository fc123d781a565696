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
from dronesift.inference.predict import predict_clips
from dronesift.inference.stream import Stream
from dronesift.models.card import ModelCard
from dronesift.models.inputs import detector_input
from dronesift.models.model import Model
from dronesift.training.footage import Footage
from dronesift.training.sampling import DetectorBatches
from dronesift.video.reader import ClipReader

GATE = PredictorSettings(channels=2, size=(48, 32), residual=True, spacing=2)


def untrained(**settings):
    torch.manual_seed(0)
    flow = FlowSettings() if settings.get("input") == "flow" else None
    everywhere = SearchSettings(gate=False)
    return Model(
        ModelCard(
            classes=["drone"],
            model=ModelSettings(width=0.125, **settings),
            flow=flow,
            search=everywhere,
        )
    ).eval()


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"window": 9},
        {"backbone": "sift", "taps": (2, 8)},
        {"window": 9, "input": "flow"},
        {"window": 3, "input": "flow", "resize": (64, 64)},
    ],
    ids=str,
)
def test_streaming_feeds_the_network_what_training_does(settings, footage, prepared):
    model, fed = untrained(**settings), []
    model.detector.register_forward_pre_hook(lambda _, inputs: fed.append(inputs[0][0].numpy()))
    list(Stream(model).run(ClipReader(footage / "synthetic_001.mp4")))

    frames, flow, labels = prepared
    training = Footage(labels[labels["clip"] == "synthetic_001"], frames, flow)
    batches = DetectorBatches(training, model.card.model, TrainSettings(steps=1))
    assert len(fed) == len(training) == 48
    for number, streamed in enumerate(fed):
        window = batches.window(training[number], None)
        assert np.array_equal(
            streamed, detector_input(window.frames, window.flows, model.card.model.resize)
        )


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


def test_the_live_gate_skips_the_frames_that_evaluation_says_it_would(footage, prepared, tmp_path):
    model, video = untrained(predictor=GATE), footage / "synthetic_000.mp4"
    model.save(tmp_path / "m.safetensors")
    _, timeline = predict_clips(
        tmp_path / "m.safetensors",
        {Clip("synthetic_000", video): set(range(48))},
        PredictSettings(),
        SearchSettings(),
    )
    settings = ThresholdSettings(gate={"keep_drone_frames": 0.5, "hold_s": 0.05}).gate
    gate, replayed = calibrate_gate(timeline, prepared[2], {"intensity": [1.0]}, settings)

    model.card = model.card.model_copy(update={"thresholds": Thresholds(score=0.5, gate=gate)})
    searched = [result.searched for result in Stream(model).run(ClipReader(video))]
    assert searched == replayed["open"].tolist()
    assert 0 < sum(searched) < 48
