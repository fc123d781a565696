"""One long file: shared between workers, and resumed in the middle."""

import shutil

import av
import drawn
import numpy as np
import pandas as pd
import pytest
from helpers import VIDEOS

from dronesift.archive import pieces, planning, scan, search
from dronesift.archive.pieces import Pieces
from dronesift.inference.stream import Stream
from dronesift.video.decoder import Decoder
from dronesift.video.excerpts import frames_in
from dronesift.video.keyframes import keyframes_of

FPS, SECONDS = 10, 36
FLIGHTS = (2, 5), (9, 15), (21, 34)  # the last two cross the seams of its three runs


def recorded(path, container, **options):
    times = np.arange(FPS * SECONDS) / FPS
    places = [
        np.array([130 + 90 * np.sin(t), 60 + 20 * np.cos(2 * t)])
        if any(a <= t < b for a, b in FLIGHTS)
        else None
        for t in times
    ]
    with av.open(str(path), "w", container) as video:
        stream = video.add_stream(
            "libx264", FPS, {"g": "20", "preset": "veryfast"} | options, width=256, height=192
        )
        for picture in drawn.film(times, places, (256, 192)):
            video.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        video.mux(stream.encode())
    return path


@pytest.fixture(scope="module")
def long_file(tmp_path_factory):
    return recorded(tmp_path_factory.mktemp("long") / "long.mp4", "mp4")


@pytest.fixture
def short_runs(monkeypatch):
    monkeypatch.setattr(pieces, "RUN_S", 12)
    monkeypatch.setattr(search, "PIECE_S", 4)
    monkeypatch.setattr(planning, "worker_count", lambda: 3)


@pytest.fixture
def pushed(monkeypatch):
    frames, push = [], Stream.push
    monkeypatch.setattr(
        Stream, "push", lambda self, frame: frames.append(frame.index) or push(self, frame)
    )
    return frames


def assert_has_the_flights(done):
    assert done.events["label"].tolist() == ["drone"] * 3
    starts, ends = zip(*FLIGHTS, strict=True)
    assert done.events["start_s"].tolist() == pytest.approx(starts, abs=0.35)
    # They vanish in mid-air, and a track may bridge half a second to some speck on its way.
    assert done.events["end_s"].tolist() == pytest.approx(ends, abs=0.65)


@pytest.mark.parametrize(
    "name", pd.read_csv(VIDEOS / "expected.csv").query("outcome == 'ok'")["file"]
)
def test_decoding_from_a_keyframe_gives_the_frames_of_a_whole_pass(name):
    decoder, keyframes, frames = Decoder(VIDEOS / name), set(), []
    for frame in decoder:
        frames.append(frame)
        keyframes.add(decoder.keyframe)
    for start in keyframes - {None}:
        later = Decoder(VIDEOS / name, start=start)
        for got, expected in zip(later, frames[start.frame :], strict=True):
            assert (got.index, got.time_s) == (expected.index, pytest.approx(expected.time_s))
            assert np.array_equal(got.pixels.luma, expected.pixels.luma)
        assert not later.damage


@pytest.mark.parametrize(
    ("container", "options"),
    [
        ("mp4", {}),
        ("matroska", {"x264-params": "open-gop=1"}),
        ("mpegts", {}),
        ("avi", {"bf": "0"}),
    ],
)
def test_runs_give_the_events_of_one_pass(container, options, short_runs, pushed, tmp_path):
    video = recorded(tmp_path / "long.dat", container, **options)
    done = scan(video, tmp_path / "out")
    assert done.complete and done.summary["frames"] == FPS * SECONDS
    assert np.count_nonzero(np.diff(pushed) < 0) == 2
    assert_has_the_flights(done)
    boxes = pd.read_parquet(tmp_path / "out/detections.parquet")
    assert not boxes.duplicated(["frame", "event"]).any() and boxes["frame"].is_monotonic_increasing
    assert not any(tmp_path.glob("out/.scan/pieces/*"))


def test_the_number_of_workers_changes_no_result(long_file, short_runs, monkeypatch, tmp_path):
    scan(long_file, tmp_path / "three")
    monkeypatch.setattr(planning, "worker_count", lambda: 1)
    scan(long_file, tmp_path / "one")
    for name in "events.csv", "detections.parquet":
        assert (tmp_path / "one" / name).read_bytes() == (tmp_path / "three" / name).read_bytes()


def test_a_stopped_scan_goes_on_from_its_last_piece(long_file, pushed, monkeypatch, tmp_path):
    keep = Pieces.keep

    def until_the_last(self, piece):
        if not piece.end:
            raise KeyboardInterrupt
        keep(self, piece)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Pieces, "keep", until_the_last)
        scan(long_file, tmp_path)
    pushed.clear()
    assert_has_the_flights(scan(long_file, tmp_path))
    assert len(pushed) <= 10 * FPS


@pytest.mark.parametrize("share", [0.2, 0.55, 0.9])
def test_damage_in_a_shared_file_is_told_as_by_one_pass(
    share, long_file, monkeypatch, tmp_path, request
):
    with (video := shutil.copy(long_file, tmp_path / "a.mp4")).open("rb+") as file:
        file.seek(int(share * video.stat().st_size))
        file.write(bytes(3000))
    whole = scan(video, tmp_path / "whole").summary
    request.getfixturevalue("short_runs")
    shared = scan(video, tmp_path / "shared").summary
    assert not shared["complete"]
    assert [shared[key] for key in ("frames", "events")] == [
        whole[key] for key in ("frames", "events")
    ]


def test_excerpts_skip_what_lies_between(long_file):
    frames = frames_in([(30, 30.25), (3, 3.15), (3.1, 3.35)], long_file, 0, keyframes_of(long_file))
    assert [frame.index for frame in frames] == [30, 31, 32, 33, 300, 301, 302]
