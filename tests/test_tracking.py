"""The tracker on its own, with boxes for a detector."""

import cv2
import drawn
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dronesift.detections import Detections
from dronesift.tracking.camera import CameraMotion
from dronesift.tracking.crops import Crop
from dronesift.tracking.fixedness import note_place
from dronesift.tracking.kalman import KalmanFilter
from dronesift.tracking.settings import NamingSettings, TrackerSettings
from dronesift.tracking.smoother import Smoother
from dronesift.tracking.track import Sighting, Track
from dronesift.tracking.tracker import Tracker

CLASSES = "bird", "drone"


def found(*centres, drone=1.0, objectness=0.8):
    boxes = np.array([(x - 10, y - 10, 20, 20) for x, y in centres], float).reshape(-1, 4)
    chances = np.tile([1 - drone, drone], (len(boxes), 1))
    return Detections.untracked(CLASSES, boxes, np.full(len(boxes), objectness), chances)


def new_tracker():
    return Tracker((1280, 720), TrackerSettings())


@given(steps=st.lists(st.floats(0.01, 1), min_size=1, max_size=12), seed=st.integers(0, 99))
def test_the_kalman_filter_is_opencvs(steps, seed):
    noise, speed, wander = 2.0, 300.0, 900.0
    ours, theirs = KalmanFilter(0, 5, 0, noise, speed), cv2.KalmanFilter(2, 1, 0, cv2.CV_64F)
    theirs.statePost, theirs.errorCovPost = np.array([[5.0], [0]]), np.diag([noise, speed]) ** 2
    theirs.measurementMatrix, theirs.measurementNoiseCov = np.eye(1, 2), np.eye(1) * noise**2
    for dt, x in zip(steps, np.random.default_rng(seed).normal(0, 50, 12), strict=False):
        theirs.transitionMatrix = np.array([[1, dt], [0, 1]])
        theirs.processNoiseCov = wander * np.array([[dt**3 / 3, dt**2 / 2], [dt**2 / 2, dt]])
        theirs.predict()
        assert ours.predict(ours.time_s + dt, wander)[2] == pytest.approx(theirs.errorCovPre[0, 0])
        ours.update(ours.time_s + dt, x, 0, noise, wander)
        expected = theirs.correct(np.array([[x]])).ravel()
        assert [ours.x, ours.vx] == pytest.approx(expected, abs=1e-5)


@given(
    fps=st.sampled_from([1, 2, 5, 12, 30, 60]),
    speed=st.floats(0, 60),
    repeats=st.sampled_from([1, 6]),
    seed=st.integers(0, 99),
)
def test_a_flight_is_one_track_at_any_rate_and_speed(fps, speed, repeats, seed):
    tracker, rng, numbers = new_tracker(), np.random.default_rng(seed), set()
    for frame in range(20):
        place = np.array([30 + speed * frame, 300 + 50 * np.sin(speed * frame / 200)])
        seen = found(place + rng.normal(0, 1, 2))
        for repeat in range(repeats):
            numbers |= {t.number for t in tracker.update((frame + repeat / repeats) / fps, seen)}
    assert numbers == {0}


def test_two_that_cross_keep_their_tracks():
    tracker = new_tracker()
    for frame in range(60):
        tracks = tracker.update(
            frame / 30, found((100 + 4 * frame, 50 + frame), (340 - 4 * frame, 50 + frame))
        )
    assert [track.number for track in tracks] == [0, 1]


def test_a_track_outlasts_a_second_behind_a_tree_and_no_more_than_two():
    for hidden_s, number in ((1, 0), (2.2, 1)):
        tracker = new_tracker()
        for t in np.arange(120) / 30:
            tracks = tracker.update(t, found() if 1 < t < 1 + hidden_s else found((100 * t, 80)))
        assert tracks[0].number == number


def test_a_jolt_of_the_camera_is_no_move():
    tracker = new_tracker()
    for frame in range(30):
        camera = (400, 0) if frame > 20 else (0, 0)
        (track,) = tracker.update(frame / 30, found((600 - camera[0], 80)), camera)
    assert (track.number, track.motion.speed) == (0, 0)
    assert tracker.expected(1, (450, 0)).tolist() == [[140, 70, 20, 20]]


@pytest.mark.parametrize("fps", [10, 30])
@pytest.mark.parametrize(("drone", "speed", "rests"), [(0, 0, True), (0, 30, False), (1, 0, False)])
def test_only_what_is_still_and_no_drone_is_looked_at_less_often(drone, speed, rests, fps):
    tracker, looks = new_tracker(), 0
    for time_s in np.arange(4 * fps) / fps + 0.01:
        look = not tracker.tracks or len(tracker.expected(time_s))
        seen = found((50 + speed * time_s, 50), drone=drone) if look else found()
        tracker.update(time_s, seen, looked_everywhere=False)
        assert [track.last.time_s for track in tracker.tracks] == [time_s]
        looks += look * (time_s > 2)
    assert looks == (5 if rests else 2 * fps)


def test_a_gap_in_a_track_is_filled_along_its_line():
    tracker, smoother = new_tracker(), Smoother(CLASSES)
    for frame in range(20):
        tracker.update(frame / 30, found() if 8 < frame < 14 else found((3 * frame, 50)))
        smoother.add(frame / 30, (0, 0), tracker.tracks)
    frames = [smoother.pop(1 / 30)[0] for _ in range(20)]
    assert [f.centres[0, 0] for f in frames] == pytest.approx(3 * np.arange(20))
    assert frames[11].objectness < frames[5].objectness


@pytest.mark.parametrize("kind", ["still", "shaking", "panning"])
@pytest.mark.parametrize("size", [(320, 256), (1280, 720)])
def test_the_cameras_motion_is_measured(kind, size):
    times, camera = np.arange(12) / 30, CameraMotion()
    places = [np.array([40.0 + 9 * n, 60]) for n in range(12)]
    offsets = [
        camera.update(f) for f in drawn.frames_of(times, drawn.film(times, places, size, kind))
    ]
    truth = drawn.camera_path(kind, 12, np.random.default_rng(0))
    assert np.diff(offsets, axis=0) == pytest.approx(np.diff(truth, axis=0), abs=0.4)


def test_snow_is_not_the_cameras_motion():
    times, size, camera = np.arange(60) / 30, (640, 360), CameraMotion()
    for frame in drawn.frames_of(
        times, drawn.film(times, [None] * 60, size, extra=drawn.specks(300, size))
    ):
        camera.update(frame)
    assert camera.offset == pytest.approx((0, 0), abs=1)


@pytest.mark.parametrize(
    ("way", "moved"),
    [
        (lambda t: 0.8 * t, True),
        (lambda t: 0.4 * (-1) ** round(5 * t), False),
        (lambda t: 4 * (t > 4), False),
    ],
    ids=["drifting", "jittering", "one slip"],
)
def test_a_slow_drift_tells_a_hovering_drone_from_a_mark(way, moved):
    first = Sighting(0, 50, 50, 20, 20, 0.9, np.ones(1))
    track, luma = Track(0, first, (99, 99), TrackerSettings()), np.zeros((99, 99), np.uint8)
    for time_s in np.arange(50) / 5:
        track.extend(first._replace(time_s=time_s))
        track.appearance.crops.append(Crop(np.zeros((32, 32)), (50 + way(time_s), 50), 20))
        note_place(track, luma, (0, 0), NamingSettings())
    assert (track.appearance.fixedness == 0) == moved
