from itertools import count, islice

import numpy as np
import pandas as pd
import pytest
from helpers import detection_table, label_table
from hypothesis import given
from hypothesis import strategies as st

from dronesift.detections import Detections
from dronesift.evaluation.events import EventScorer, poisson_upper
from dronesift.events.builder import EventBuilder
from dronesift.events.event import MAX_PATH_POINTS, Event
from dronesift.events.settings import EventSettings

HERE, THERE = (10, 10, 20, 20), (400, 300, 20, 20)


def scored(found, flown, delay=0, every=1):
    """One clip of 60 s at 10 frames a second."""
    labels = label_table([("a", n, "drone", *HERE) if n in flown else ("a", n) for n in range(600)])
    frames = np.arange(600)
    timeline = pd.DataFrame({"clip": "a", "frame": frames, "time_s": frames / 10})
    timeline["searched"] = frames % every == 0
    detections = detection_table(found)
    detections["track"] = detections["x"]  # each stays in a place of its own
    return EventScorer(detections, timeline, labels, delay / 10, EventSettings())


def seen(frames, box=HERE, score=0.9, label="drone"):
    return [("a", frame, label, *box, score) for frame in frames]


def test_an_alarm_waits_for_the_minimum_length_and_the_models_delay():
    figures = scored(seen(range(110, 150)), {*range(100, 150), *range(400, 450)}, delay=5).at(0.5)
    assert (figures["flights"], figures["flights_detected"], figures["false_alarms"]) == (2, 0.5, 0)
    assert figures["first_alarm_s"] == pytest.approx(1 + 0.2 + 0.5)


def test_a_false_alarm_is_an_event_and_not_a_frame():
    found = seen(range(100, 130), THERE) + seen(range(135, 150), THERE) + seen([300], THERE)
    found += seen(range(500, 520), THERE, score=0.4) + seen(range(200, 250), label="bird")
    scorer = scored(found, flown=())
    assert [scorer.at(score)["false_alarms"] for score in (0.3, 0.5, 0.95)] == [2, 1, 0]
    figures = scorer.at(0.5)
    assert figures["false_alarms_per_hour"] == pytest.approx(60, rel=0.01)
    assert (figures["flights_detected"], figures["drone_free_clips_alarmed"]) == (None, 1)


def test_an_alarm_elsewhere_in_the_picture_detects_nothing():
    figures = scored(seen(range(100, 150), THERE), range(100, 150)).at(0.5)
    assert (figures["flights_detected"], figures["first_alarm_s"], figures["false_alarms"]) == (
        0,
        None,
        1,
    )


def test_sparse_scoring_counts_the_same_hours_and_flights():
    figures = scored(seen(range(100, 150, 5)), range(100, 150), every=5).at(0.5)
    assert (figures["flights_detected"], figures["hours"]) == (1, pytest.approx(1 / 60, rel=0.01))


def test_a_flight_whose_scored_frames_are_seconds_apart_is_not_called_missed():
    figures = scored(seen(range(0, 600, 50)), range(600), every=50).at(0.5)
    assert (figures["flights"], figures["flights_detected"]) == (0, None)


def test_no_false_alarm_in_a_minute_proves_little():
    assert [poisson_upper(n) for n in (0, 1, 10)] == pytest.approx([2.996, 4.744, 16.962], abs=1e-3)
    assert scored([], ()).at(0.5)["false_alarms_per_hour_upper"] == pytest.approx(180, rel=0.01)


@given(frames=st.integers(1, 20_000))
def test_a_path_of_any_length_stays_small_and_even(frames):
    flight = Event("", 0, 0)
    for frame in range(frames):
        flight.add_point((frame / 30, frame, 0))
    assert (flight.start_s, flight.end_s) == (0, (frames - 1) / 30)
    assert len(flight.path) <= MAX_PATH_POINTS
    assert np.diff([p[0] for p in flight.path]).max(initial=0) <= max(1, flight.end_s / 4)


def told(*stretches, min_score=0.5):
    """One track at 10 frames a second. A stretch is seconds, objectness and chance of drone."""
    builder, news, frames = EventBuilder(min_score), [], count()
    for seconds, objectness, drone in stretches:
        columns = [HERE], [objectness], [[1 - drone, drone]], [7]
        found = Detections(("bird", "drone"), *map(np.array, columns), np.ones(len(columns[0])))
        for frame in islice(frames, round(10 * seconds)):
            news += [
                (frame / 10, state, e.label, e)
                for state, e in builder.update(frame / 10, 0.1, found)
            ]
    return news + [(None, state, e.label, e) for state, e in builder.finish()]


def test_an_event_is_told_while_it_goes_on_and_when_it_ends():
    news = told((5, 0.9, 1), (3, 0, 1))
    assert [item[:3] for item in news] == [(0.2, "start", "drone"), (7.0, "end", "drone")]
    assert (news[0][3].start_s, news[0][3].end_s) == (0, 4.9)


@pytest.mark.parametrize(("drone", "label"), [(0.65, "drone"), (0.64, "unknown"), (0.1, "bird")])
def test_what_is_surely_there_is_reported_whatever_it_is(drone, label):
    assert told((1, 0.6, drone))[-1][1:3] == ("end", label)


def test_a_flight_that_was_a_drone_for_a_while_is_one_drone_event():
    news = told((4, 0.9, 0.1), (1.5, 0.9, 0.9), (9, 0.9, 0.1))
    assert [item[1:3] for item in news] == [
        ("start", "bird"),
        ("change", "unknown"),
        ("change", "drone"),
        ("end", "drone"),
    ]
    assert told((4, 0.9, 0.1), (0.1, 0.9, 0.9), (9, 0.9, 0.1))[-1][2] == "bird"


def test_faint_sightings_hold_a_flight_together_and_start_none():
    assert len(told((1, 0.9, 1), (5, 0.2, 1), (1, 0.9, 1))) == 2
    assert told((9, 0.2, 1)) == []


def test_an_id_does_not_depend_on_the_threshold():
    flight = (1, 0.3, 1), (1, 0.9, 1)
    (*_, low), (*_, high) = (told(*flight, min_score=score)[0] for score in (0.2, 0.8))
    assert low.id == high.id and low.start_s < high.start_s


@pytest.mark.parametrize(
    ("drone", "false", "threshold"),
    [(0.9, 0.1, 0.25), (0.9, 0.37, 0.4), (0.9, 0.8, 0.5), (0.22, 0.3, 0.2)],
)
def test_the_threshold_leaves_room_for_a_new_camera_and_loses_no_flight(drone, false, threshold):
    found = seen(range(100, 150), score=drone) + seen(range(300, 350), THERE, score=false)
    assert scored(found, range(100, 150)).threshold_for(false_alarms_per_hour=20) == threshold


@pytest.mark.parametrize(("rest", "label"), [((0.3, 0.25, 0.25), "unknown"), ((0.8, 0, 0), "bird")])
def test_what_may_be_anything_may_be_a_drone(rest, label):
    classes, chances = ("drone", "bird", "airplane", "helicopter"), np.array([[0.2, *rest]])
    found = Detections(classes, np.array([HERE]), np.ones(1), chances, np.zeros(1, int), np.ones(1))
    ((_, event),) = EventBuilder(0.5).update(0, 1, found)
    assert event.label == label


def test_a_faint_glimpse_after_a_gap_does_not_end_the_path_elsewhere():
    builder, track = EventBuilder(0.5), np.zeros(1, int)
    for time_s, box, score in (0, HERE, 0.9), (0.3, HERE, 0.3), (1.2, THERE, 0.3):
        scores = np.array([score])
        found = Detections(("drone",), np.array([box]), scores, np.ones((1, 1)), track, np.ones(1))
        builder.update(time_s, 0.3, found)
    assert builder.finish()[0].event.path[-1] == (0.3, 20, 20)
