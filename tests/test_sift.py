"""The shipped model, through the whole gated path, on synthetic clips that it never trained on."""

import cv2
import numpy as np
import pytest
import torch

from dronesift.common.errors import DronesiftError
from dronesift.common.settings import ModelSettings
from dronesift.dataset.sample import Flight, Scene
from dronesift.inference.stream import Stream
from dronesift.models.card import SHIPPED, ModelCard
from dronesift.models.model import Model
from dronesift.motion.change_gate import ChangeGate
from dronesift.video.frame import Frame

WIDTH, HEIGHT = 384, 288


@pytest.fixture(scope="module")
def model():
    """Without its threshold. These tests are of finding and following, not of naming a drawing."""
    model = Model.load(SHIPPED)
    model.card = model.card.model_copy(update={"thresholds": None})
    return model


def sure(found):
    """Which detections belong to a track whose scores, over all classes, add up to something."""
    return np.array(
        [found.scores[found.tracks == track].sum() > 0.3 for track in found.tracks], bool
    )


def flight(start, *legs):
    """Each leg is a place to fly to, and how many frames that takes."""
    frames = np.cumsum([count for _, count in legs])
    path = [
        np.interp(range(frames[-1]), frames, axis)
        for axis in np.transpose([place for place, _ in legs])
    ]
    return Flight("drone", start, np.column_stack(path), span=16, faint=False)


def film(frames, *flights, width=WIDTH):
    return Scene(width, HEIGHT, np.random.default_rng(3)).film(list(flights), frames)


def streamed(model, pictures):
    def frame(index, picture):
        picture = np.ascontiguousarray(picture)
        return Frame(
            index,
            index / 30,
            WIDTH,
            HEIGHT,
            lambda: picture.transpose(2, 0, 1),
            lambda: cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY),
        )

    return list(Stream(model).run(frame(*item) for item in enumerate(pictures)))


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


def test_two_that_cross_keep_their_own_tracks(model):
    east, west = (
        flight(0, ((60, 40), 0), ((320, 110), 90)),
        flight(0, ((320, 40), 0), ((60, 110), 90)),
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
    gate, opened = ChangeGate(8, 2.5), []
    for frame, picture in enumerate(film(240)):
        luma = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
        cv2.putText(luma, f"12:00:{frame // 30:02}", (8, 20), cv2.FONT_HERSHEY_SIMPLEX, 0.5, 255)
        change = gate.update(luma)
        opened.append(change.disturbed or len(change.points) > 0)
    assert np.mean(opened[90:]) < 0.15
    luma[100:103, 200:203] -= 40
    assert np.abs(gate.update(luma).points - (201, 101)).max(axis=1).min() <= 8


def test_results_come_after_the_declared_delay(model):
    stream, picture = Stream(model), np.zeros((3, 40, 50), np.uint8)
    ready = [
        len(stream.push(Frame(n, n / 30, 50, 40, lambda: picture, lambda: picture[0])))
        for n in range(40)
    ]
    assert ready == [0] * stream.delay + [1] * (40 - stream.delay)
    assert len(stream.flush()) == stream.delay


def test_the_shipped_model_is_small_and_finished():
    model = Model.load(SHIPPED)
    assert SHIPPED.stat().st_size <= 3e6
    assert model.card.thresholds and "drone" in model.card.classes


def test_fine_tuning_starts_from_the_shipped_weights_with_classes_by_name(model):
    new = Model(ModelCard(classes=["drone", "kite"], model=model.card.model)).eval()
    new.start_from(model)
    window = torch.randint(0, 255, (1, len(model.card.model.offsets), 3, 64, 64), dtype=torch.uint8)
    ours, shipped = new.detector(window), model.cpu().detector(window)
    torch.testing.assert_close(ours.boxes, shipped.boxes)
    torch.testing.assert_close(
        ours.classes[..., 0], shipped.classes[..., model.card.classes.index("drone")]
    )
    with pytest.raises(DronesiftError, match="shipped model's settings"):
        Model(ModelCard(classes=["drone"], model=ModelSettings(backbone="sift"))).start_from(model)
