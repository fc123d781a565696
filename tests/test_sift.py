"""The shipped model, through the whole gated path, on synthetic clips that it never trained on."""

import cv2
import drawn
import numpy as np
import pytest
import torch
from helpers import card_of, flight
from hypothesis import given
from hypothesis import strategies as st

from dronesift.common.errors import DronesiftError
from dronesift.events.zones import Mask
from dronesift.inference.stream import NOWHERE, Stream
from dronesift.models.card import ModelCard, load_model
from dronesift.models.model import Model
from dronesift.models.sift.busy import BusyPlaces
from dronesift.models.sift.features import motion_features
from dronesift.models.sift.gate import ChangeGate
from dronesift.models.sift.network import MotionStem
from dronesift.models.sift.regions import EDGE_PX, RegionProposer, inside
from dronesift.models.sift.search_settings import SiftSearchSettings
from dronesift.models.sift.train import start_from
from dronesift.models.weights import SHIPPED
from dronesift.simulation.sample import Landscape
from dronesift.video.frame import Frame
from dronesift.video.pixels import RgbPixels

WIDTH, HEIGHT = 384, 288


@pytest.fixture(scope="module")
def model():
    """Without its threshold. These tests are of finding and following, not of naming a drawing."""
    return load_model().with_card(thresholds=None)


def sure(found):
    return found.objectness > 0.3


def film(frames, *flights, width=WIDTH):
    return Landscape(width, HEIGHT, np.random.default_rng(3)).film(list(flights), frames)


def streamed(model, pictures):
    frames = (Frame(n, n / 30, RgbPixels(picture)) for n, picture in enumerate(pictures))
    return list(Stream(model).run(frames))


def tracks_on(results, drone, shift=lambda frame: 0):
    """For each frame of the flight, the track of the detection that is on it, or None."""
    tracks = []
    for frame, centre in enumerate(drone.path, drone.start):
        found = results[frame].detections
        misses = np.abs(
            found.boxes[:, :2] + found.boxes[:, 2:] / 2 - centre + (shift(frame), 0)
        ).max(axis=1)
        misses[~sure(found)] = np.inf
        tracks.append(found.tracks[misses.argmin()] if (misses < 8).any() else None)
    return tracks


def share_found(tracks):
    return np.mean([track is not None for track in tracks])


def searched(results):
    return np.mean([result.measures["searched_share"] for result in results])


def test_a_drone_that_hovers_for_a_minute_stays_one_track(model):
    drone = flight(30, ((10, 60), 0), ((150, 70), 50), ((150, 70), 30))
    pictures = list(film(110, drone))
    hover = flight(110, ((150, 70), 0), ((150, 70), 1800))
    results = streamed(model, pictures + (pictures[:-31:-1] + pictures[-30:]) * 30)
    assert len(set(tracks_on(results, hover)) - {None}) == 1
    assert share_found(tracks_on(results, hover)) == 1
    assert searched(results) < 0.2


def test_a_drone_that_is_there_from_the_first_frame(model):
    drone = flight(0, ((250, 50), 0), ((250, 50), 60))
    assert share_found(tracks_on(streamed(model, film(60, drone)), drone)) == 1


@pytest.mark.parametrize(("top", "bottom"), [(40, 110), (50, 100), (30, 120)])
def test_two_that_cross_keep_their_own_tracks(top, bottom, model):
    east, west = (
        flight(0, ((60, top), 0), ((320, bottom), 90)),
        flight(0, ((320, top), 0), ((60, bottom), 90)),
    )
    results = streamed(model, film(90, east, west))
    tracks = [tracks_on(results, drone) for drone in (east, west)]
    assert min(map(share_found, tracks)) > 0.85
    assert tracks[0][10] == tracks[0][80] != tracks[1][10] == tracks[1][80]


def test_a_drone_that_arrives_during_a_pan(model):
    drone = flight(40, ((300, 60), 0), ((330, 80), 50))
    panning = (
        picture[:, 3 * n : 3 * n + WIDTH]
        for n, picture in enumerate(film(90, drone, width=WIDTH + 270))
    )
    assert share_found(tracks_on(streamed(model, panning), drone, lambda frame: 3 * frame)) > 0.9


def test_a_sudden_change_of_light_hides_nothing_and_raises_no_alarm(model):
    drone = flight(40, ((100, 60), 0), ((200, 80), 60))
    pictures = (
        picture if n < 40 else (picture * 0.6).astype(np.uint8)
        for n, picture in enumerate(film(100, drone))
    )
    results = streamed(model, pictures)
    assert share_found(tracks_on(results, drone)) > 0.9
    assert max(len(set(r.detections.tracks[sure(r.detections)])) for r in results[:40]) == 0
    assert max(len(set(r.detections.tracks[sure(r.detections)])) for r in results[40:]) == 1
    assert searched(results[60:]) < 0.2


def test_trees_in_wind_and_a_burnt_in_clock_do_not_hold_the_gate_open():
    gate, opened = ChangeGate(SiftSearchSettings()), []
    for frame, picture in enumerate(film(240)):
        clock = f"12:00:{frame // 30:02}"
        cv2.putText(picture, clock, (8, 20), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255, 255, 255))
        change = gate.update(Frame(frame, frame / 30, RgbPixels(picture)))
        opened.append(change.disturbed or len(change.points) > 0)
    assert np.mean(opened[90:]) < 0.15
    picture[100:103, 200:203] -= 40
    points = gate.update(Frame(240, 8, RgbPixels(picture))).points
    assert np.abs(points - (201, 101)).max(axis=1).min() <= 8


def test_a_faint_speck_that_creeps_is_looked_at_again_long_before_the_next_sweep():
    proposer, looks, rng = RegionProposer(SiftSearchSettings()), [], np.random.default_rng(0)
    rows, columns = np.indices((200, 320))
    for number in range(150):
        place = np.array([150 + number / 10, 100])
        speck = 30 * np.exp(-((columns - place[0]) ** 2 + (rows - place[1]) ** 2) / 3)
        picture = cv2.merge([(60 + speck + rng.normal(0, 1.5, speck.shape)).astype(np.uint8)] * 3)
        frame = Frame(number, number / 30, RgbPixels(picture))
        wanted, _ = proposer.propose(frame, (0, 0), NOWHERE)
        if any(inside(place, np.array(region), frame.size, 8) for region, _ in wanted):
            looks.append(frame.time_s)
    assert np.diff([*looks, 5]).max() < 1.5


@pytest.mark.parametrize("camera", ["shaking", "panning"])
def test_a_moving_camera_does_not_hold_the_gate_open(camera, model):
    pictures = list(drawn.film(np.arange(90) / 30, [None] * 90, (640, 360), camera))
    blind = model.card.search.model_copy(update={"camera_motion": False})
    following = searched(streamed(model, pictures))
    assert following < min(0.16, 0.75 * searched(streamed(model.with_card(search=blind), pictures)))


def test_the_shipped_model_is_small_and_finished():
    model = load_model()
    assert SHIPPED.stat().st_size <= 5e6
    assert (
        model.int8 and model.classifier and model.card.thresholds and "drone" in model.card.classes
    )


def test_fine_tuning_starts_from_the_shipped_weights_with_classes_by_name(model):
    model = Model.of(model)
    new = Model(ModelCard(classes=["drone", "kite"], model=model.card.model)).eval()
    start_from(new, model)
    window = torch.randint(0, 255, (1, len(model.card.model.offsets), 3, 64, 64), dtype=torch.uint8)
    ours, shipped = new.detector(window), model.detector(window)
    torch.testing.assert_close(ours.boxes, shipped.boxes)
    torch.testing.assert_close(
        ours.classes[..., 0], shipped.classes[..., model.card.classes.index("drone")]
    )
    with pytest.raises(DronesiftError, match="that model's settings"):
        start_from(Model(card_of(backbone="sift")), model)


def test_the_int8_network_finds_what_torch_finds(model):
    drone = flight(0, ((60, 40), 0), ((200, 110), 40))
    plain = model.with_card(search=model.card.search.model_copy(update={"int8": False}))
    runs = [streamed(each, film(40, drone)) for each in (model, plain)]
    fast, exact = ([(*r.detections.boxes[0], r.detections.scores[0]) for r in run] for run in runs)
    assert fast != exact
    assert (np.abs(np.subtract(fast, exact)).mean(0) < (1, 1, 1, 1, 0.03)).all()


@given(width=st.integers(2, 4200), height=st.integers(2, 2200))
def test_a_sweep_answers_for_every_point_of_any_picture(width, height):
    frame = Frame(0, 0, RgbPixels(np.zeros((height, width, 3), np.uint8)))
    wanted, _ = RegionProposer(SiftSearchSettings(gate=False)).propose(frame, (0, 0), NOWHERE)
    tiles = np.array([region for region, scale in wanted if scale == 1])
    points = np.random.default_rng(0).random((2000, 1, 2)) * (width, height)
    assert inside(points, tiles, (width, height), EDGE_PX).any(1).all()
    assert (tiles[:, :2] + tiles[:, 2:] <= (width, height)).all()


@pytest.mark.parametrize("shape", [(2, 5, 3, 32, 96), (1, 1, 3, 64, 32)])
def test_the_fast_features_are_the_ones_that_it_trains_on(shape):
    windows = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    expected = MotionStem.features(torch.from_numpy(windows))
    assert np.allclose(motion_features(windows), expected, atol=1e-4)


def churn(picture, time_s):
    """The lower half flickers all over, as trees and traffic do."""
    rng = np.random.default_rng(round(100 * time_s))
    for x, y in rng.integers((0, 400), (1280, 720), (300, 2)).tolist():
        cv2.rectangle(picture, (x, y), (x + 20, y + 12), rng.integers(20, 220, 3).tolist(), -1)


def test_busy_places_wait_for_under_a_second_and_quiet_ones_do_not():
    times = np.arange(100) / 25
    places = [np.array([200 * t, 100]) if t >= 3 else None for t in times]
    proposer, looks = RegionProposer(SiftSearchSettings()), {"busy": [], "sky": []}
    for frame in drawn.frames_of(times, drawn.film(times, places, (1280, 720), extra=churn)):
        wanted, _ = proposer.propose(frame, (0, 0), NOWHERE)
        regions = np.array([region for region, scale in wanted if scale == 1]).reshape(-1, 4)
        for name, place in ("busy", (640, 560)), ("sky", (200 * frame.time_s, 100)):
            if inside(np.array(place), regions, frame.size, 8).any():
                looks[name].append(frame.time_s)
    waits = np.diff([t for t in looks["busy"] if t > 1])
    assert len(waits) >= 2 and waits.min() > 0.3 and waits.max() < 0.85
    assert min(t for t in looks["sky"] if t >= 3) < 3.1


@given(st.lists(st.tuples(st.floats(0, 699), st.floats(0, 419)), min_size=1, max_size=200))
def test_merged_regions_answer_for_every_point(points):
    regions = np.array(BusyPlaces((700, 420), SiftSearchSettings()).visit(np.array(points), 0))
    assert inside(np.array(points)[:, None], regions, (700, 420), EDGE_PX).any(1).all()
    assert (regions[:, :2] >= 0).all() and (regions[:, :2] + regions[:, 2:] <= (700, 420)).all()


def test_a_large_track_hides_no_small_change_within_it():
    proposer, picture = RegionProposer(SiftSearchSettings()), np.full((600, 800, 3), 200, np.uint8)
    large = np.array([[200.0, 100, 300, 300]])
    for number in range(10):
        picture[250:254, 350:354] = 40 if number == 9 else 200
        wanted, _ = proposer.propose(Frame(number, number / 10, RgbPixels(picture)), (0, 0), large)
    fine = np.array([region for region, scale in wanted if scale == 1])
    assert inside(np.array([352, 252]), fine, (800, 600), EDGE_PX).any()


def test_no_work_is_done_under_a_mask():
    times, mask = np.arange(40) / 25, Mask(polygon=((0, 380), (1280, 380), (1280, 720), (0, 720)))
    frames = drawn.frames_of(times, drawn.film(times, [None] * 40, (1280, 720), extra=churn))
    shares = [r.measures["searched_share"] for r in Stream(load_model(), masks=(mask,)).run(frames)]
    assert shares[0] < 0.65 and sum(shares[1:]) < 0.2
