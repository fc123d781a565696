"""The track classifier: its crops, its training, and what the shipped one makes of drawings."""

import json
from dataclasses import replace

import cv2
import drawn
import numpy as np
import pytest
from helpers import cli, model_of
from hypothesis import given
from hypothesis import strategies as st

from dronesift.archive import scan
from dronesift.archive.outcome import Outcome
from dronesift.classes import ALARMS, CLUTTER
from dronesift.models.card import load_model
from dronesift.models.onnx_runtime import onnx_network
from dronesift.tracking.crops import BURST, SIDE, burst, cut
from dronesift.training.bursts import BurstSource
from dronesift.training.classifier import train_classifier
from dronesift.training.footage import Footage
from dronesift.training.settings import ClassifierSettings
from dronesift.video.writer import write_video


def planes_of(span, background, level, off=(0, 0)):
    picture = np.full((300, 300, 3), 200, np.uint8)
    drawn.draw(picture, drawn.quadcopter, (150, 150), 0, span)
    luma = (
        (background + (200 - picture[..., 0]) / 160 * (level - background)).round().astype(np.uint8)
    )
    crop = cut(luma, 150 + off[0] * span, 150 + off[1] * span, 1.5 * span)
    return burst([crop], luma, [(luma, (0, 0))])[:BURST].astype(float)


def test_a_crop_is_the_same_at_any_size_contrast_and_looseness_of_box():
    reference = planes_of(24, 200, 40)
    for other in (
        planes_of(120, 200, 40),
        planes_of(24, 120, 60),
        planes_of(24, 200, 40, (0.2, -0.2)),
    ):
        assert np.corrcoef(reference.ravel(), other.ravel())[0, 1] > 0.93
        assert other.std() == pytest.approx(reference.std(), rel=0.15)


@given(
    x=st.floats(-50, 150), y=st.floats(-50, 150), size=st.floats(0.5, 400), side=st.integers(1, 99)
)
def test_a_crop_may_hang_over_the_edge(x, y, size, side):
    assert cut(np.full((side, 80), 7, np.uint8), x, y, size).picture == pytest.approx(
        np.full((SIDE, SIDE), 7)
    )


@pytest.mark.slow
def test_it_learns_a_users_own_classes(prepared, tmp_path):
    frames, _, labels = prepared
    footage = Footage(labels.replace({"label": {"bird": "kite"}}), frames)
    settings = ClassifierSettings(
        steps=150,
        batch=32,
        samples=600,
        learning_rate=0.004,
        decay="cosine",
        rendered_share=0,
        camera_share=0,
    )
    tensors, _ = train_classifier(
        footage, None, model_of(backbone="sift", taps=[8]), settings, tmp_path
    )
    bursts, classes, _ = BurstSource(
        footage, ["drone", "kite"], 8 / 30, settings, seed=9
    ).draw_many(150)
    logits = (
        onnx_network(tensors["onnx"].tobytes())(bursts) @ tensors["head"][:, :-1].T
        + tensors["head"][:, -1]
    )
    assert set(classes) == {0, 1, 2} and (logits.argmax(1) == classes).mean() > 0.85


def flight_of(shape, span=18, size=(640, 360)):
    times = np.arange(50) / 30
    places = [np.array([size[0] / 3 + 3 * n, size[1] / 3]) for n in range(50)]
    return times, drawn.film(times, places, size, shape=shape, span=span)


@pytest.mark.parametrize("span", [12, 24, 60, 120, 280])
def test_a_drone_is_one_alarm_from_far_and_from_near(span):
    size = (1280, 720) if span > 100 else (640, 360)
    (event,) = drawn.events_of(
        load_model(), drawn.frames_of(*flight_of(drawn.quadcopter, span, size))
    )
    assert event.label in ALARMS and event.seen_s > 1.3


def test_a_bird_is_no_alarm():
    (event,) = drawn.events_of(load_model(), drawn.frames_of(*flight_of(drawn.bird)))
    assert event.label == "bird"


def with_answer(chances, path):
    """The shipped model, whose classifier gives these chances whatever it sees."""
    model = load_model()
    head = np.zeros_like(model.classifier["head"])
    head[:, -1] = np.log([chances.get(name, 1e-6) for name in (*model.card.classes, CLUTTER)])
    naming = model.card.search.naming.model_copy(update={"detector_weight": 0})
    model = model.with_card(search=model.card.search.model_copy(update={"naming": naming}))
    replace(model, classifier=model.classifier | {"head": head}).save(path)
    return path


@pytest.mark.parametrize(
    ("chances", "said"),
    [
        ({"drone": 0.9, "bird": 0.1}, "Complete: 1 drone event and 0 unknown in 1 file.\n"),
        (
            {"drone": 0.45, "bird": 0.55},
            "0 drone events and 1 unknown in 1 file. An unknown may be",
        ),
        ({"drone": 0.02, "bird": 0.98}, "0 drone events and 0 unknown in 1 file. Also 1 bird."),
        ({"drone": 0.05, CLUTTER: 0.95}, "0 drone events and 0 unknown in 1 file.\n"),
    ],
)
def test_doubt_is_an_alarm_and_clutter_is_no_event(chances, said, tmp_path):
    write_video(tmp_path / "a.mp4", flight_of(drawn.quadcopter)[1])
    model = with_answer(chances, tmp_path / "model")
    assert said in cli("scan", tmp_path / "a.mp4", "--out", tmp_path, "--model", model).stdout
    assert said.strip() in (tmp_path / "report.html").read_text()
    assert json.loads((tmp_path / "summary.json").read_text())["alarms"] == (chances["drone"] > 0.4)


def test_an_events_features_are_stored_and_name_it_again(tmp_path):
    write_video(tmp_path / "a.mp4", flight_of(drawn.bird)[1])
    model, kept = load_model(), []
    for min_score in (None, 0.2):  # the second time, from the stored detections
        scan(tmp_path / "a.mp4", tmp_path / "out", min_score=min_score)
        (state,) = tmp_path.glob("out/.scan/*-*.json")
        kept.append(
            max(
                Outcome.model_validate_json(state.read_bytes()).events, key=lambda e: e.seen_s
            ).impressions[-1][:64]
        )
    assert kept[0] == kept[1]
    assert model.card.classes[(model.classifier["head"] @ [*kept[0], 1]).argmax()] == "bird"


def grit(picture, time_s):
    """On a camera that rolls a little, which is not taken out."""
    turn = 0.012 * np.sin(2 * time_s)
    for x, y in np.random.default_rng(0).uniform((-300, -170), (300, 60), (80, 2)):
        place = np.rint(16 * np.array([320 + x - turn * y, 180 + y + turn * x])).astype(int)
        cv2.circle(picture, place.tolist(), 30, (50, 50, 50), -1, cv2.LINE_AA, 4)


def test_a_field_of_specks_raises_nothing_and_hides_no_drone():
    times = np.arange(120) / 30
    places = [np.array([100 * t, 100]) if t > 2 else None for t in times]
    film = drawn.film(times, places, (640, 360), extra=grit)
    (event,) = drawn.events_of(load_model(), drawn.frames_of(times, film))
    assert event.label in ALARMS and event.start_s < 2.5 and event.end_s > 3.8


def test_a_swarm_that_hovers_is_not_a_field_of_specks():
    def swarm(picture, time_s):
        for n in range(48):
            place = 50 + 70 * (n % 8) + 3 * np.sin(time_s + n), 25 + 40 * (n // 8)
            drawn.draw(picture, drawn.quadcopter, place, time_s)

    times = np.arange(45) / 30
    film = drawn.film(times, [None] * 45, (640, 360), extra=swarm)
    events = drawn.events_of(load_model(), drawn.frames_of(times, film))
    assert sum(event.label in ALARMS for event in events) >= 44
