import numpy as np
import pytest
import torch
from drawn import film
from helpers import VIDEOS, label_table, model_of, store_every_frame

from dronesift.dataset.discovery import Clip
from dronesift.flow.settings import FlowSettings
from dronesift.inference.predict import predict_clips
from dronesift.inference.stream import Stream
from dronesift.models.card import ModelCard, load_model
from dronesift.models.cudm.calibration import calibrate
from dronesift.models.cudm.gate import CudmThresholds, CudmThresholdSettings
from dronesift.models.cudm.settings import FramePredictorSettings
from dronesift.models.detector import Detector
from dronesift.models.inputs import detector_input
from dronesift.models.model import Model
from dronesift.models.predict_settings import PredictSettings
from dronesift.models.search import SearchSettings
from dronesift.models.settings import TrainSettings
from dronesift.models.sift import search
from dronesift.training.footage import Footage
from dronesift.training.sampling import DetectorBatches
from dronesift.video.frame import Frame
from dronesift.video.pixels import RgbPixels
from dronesift.video.reader import ClipReader
from dronesift.video.window import nearest_frames
from dronesift.video.writer import write_video

GATE = FramePredictorSettings(channels=2, size=(48, 32), residual=True, spacing=2)


def untrained(**settings):
    torch.manual_seed(0)
    flow = FlowSettings() if settings.get("input") == "flow" else None
    model = model_of(width=0.125, **settings)
    everywhere = {"gate": False, "scales": [1]} if model.backbone == "sift" else {}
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
        search, "region_network", lambda *_: lambda x: fed.append(x) or np.zeros((1, 1, 6))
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
    settings = CudmThresholdSettings(gate={"keep_drone_frames": 0.5, "hold_s": 0.05})
    card = model.with_card(normal_losses={"intensity": [1.0]}).card
    limits, replayed = calibrate(timeline, prepared[2], card, settings)

    model = model.with_card(thresholds=CudmThresholds(score=0.5, **limits))
    searched = [result.searched for result in Stream(model).run(ClipReader(video))]
    assert searched == replayed["open"].tolist()
    assert 0 < sum(searched) < 48


@pytest.mark.parametrize(
    ("fps", "chosen"),
    [
        (30, [12, 18, 20, 22, 28]),
        (60, [4, 16, 20, 24, 36]),
        (10, [17, 19, 20, 21, 23]),
        (1, [20] * 5),
    ],
)
def test_a_window_spans_the_same_time_at_any_rate(fps, chosen):
    assert nearest_frames(np.arange(41) / fps, 20, [-8, -2, 0, 2, 8], 1 / 30) == chosen


@pytest.mark.parametrize("fps", [5, 12, 30, 60])
def test_results_are_as_late_as_the_stream_says_at_any_rate(fps):
    stream, pixels = Stream(load_model()), RgbPixels(np.zeros((40, 50, 3), np.uint8))
    ready = sum(len(stream.push(Frame(n, n / fps, pixels))) for n in range(100))
    assert 100 - ready == stream.delay == len(stream.flush())
    assert stream.delay / fps == pytest.approx(stream.delay_s, abs=1 / fps)


def test_a_clock_that_stands_still_holds_a_bounded_number_of_frames():
    stream, pixels = Stream(load_model()), RgbPixels(np.zeros((40, 50, 3), np.uint8))
    assert sum(len(stream.push(Frame(n, 0, pixels))) for n in range(400)) >= 400 - 2 * 129


def test_training_and_streaming_take_the_cameras_motion_out_alike(tmp_path, monkeypatch):
    pictures = film(np.arange(20) / 30, [None] * 20, (256, 192), "panning")
    write_video(tmp_path / "in/a.mp4", pictures)
    store_every_frame(tmp_path / "in", tmp_path)
    labels = label_table([("a", n, "drone", 9, 9, 9, 9) for n in range(20)])
    model, fed, footage = (
        untrained(backbone="sift", taps=(2, 8)),
        [],
        Footage(labels, tmp_path / "frames"),
    )
    batches = DetectorBatches(footage, model.card.model, TrainSettings(steps=1), None)
    trained_on = [batches.window(footage[n], (0, 0, 256, 192)).frames[None] for n in range(20)]
    monkeypatch.setattr(
        search, "region_network", lambda *_: lambda x: fed.append(x) or np.zeros((1, 1, 6))
    )
    list(Stream(model).run(ClipReader(tmp_path / "in/a.mp4")))
    assert np.array_equal(fed, trained_on)
    trees = fed[10][0, :, 1, 160:].astype(float)
    assert abs(trees - trees[2]).mean() < trees.std() / 3


@pytest.mark.parametrize("tracks", [False, True])
def test_any_model_runs_with_or_without_tracks(tracks, footage):
    model = untrained(window=3).with_card(search=SearchSettings(tracks=tracks))
    stream = Stream(model, PredictSettings(min_score=1e-3), only={5})
    results = list(stream.run(ClipReader(footage / "synthetic_000.mp4")))
    assert (stream.delay, sum(r.searched for r in results)) == ((13, 48) if tracks else (1, 1))
    numbers = results[5].detections.tracks
    assert len(set(numbers)) == len(numbers) > 0 and numbers.min() >= 0
