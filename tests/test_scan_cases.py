"""`Complete` means that every picture was searched."""

import io
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import av
import cv2
import numpy as np
import pandas as pd
import psutil
import pytest
from helpers import CASES, VIDEOS, cli, plain_video
from hypothesis import given
from hypothesis import strategies as st
from projects import environment

from dronesift.archive import scan
from dronesift.archive.one_file import Scanner
from dronesift.archive.results import Results
from dronesift.classes import ALARMS
from dronesift.common.errors import DronesiftError
from dronesift.common.tables import read_table
from dronesift.dataset.discovery import find_clips
from dronesift.video.depth import Stretch

FOOTAGE = CASES / "footage"
FLIGHT = FOOTAGE / "low_frame_rate/at30.mp4"


@pytest.fixture
def run(tmp_path):
    return lambda paths, **options: scan(paths, tmp_path / "out", **options)


@pytest.fixture
def archive(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


def alarms(done):
    return done.events[done.events["label"].isin(ALARMS)]


def encoded(container, frames, **options):
    with av.open(file := io.BytesIO(), "w", container, options=options) as out:
        stream = out.add_stream("libx264", 30, {"preset": "ultrafast"})
        stream.width = stream.height = 64
        for n in range(frames):
            picture = np.random.default_rng(n).integers(100, 104, (64, 64, 3), np.uint8)
            out.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        out.mux(stream.encode())
    return file.getvalue()


def test_video_is_known_by_its_content(run, archive):
    shutil.copytree(FOOTAGE / "other_extensions", archive, dirs_exist_ok=True)
    for name in ("no extension", "notes.txt", ".hidden/.a.mp4"):
        (archive / name).parent.mkdir(exist_ok=True)
        shutil.copy(archive / "a.mp4", archive / name)
    cv2.imwrite(
        str(archive / "large.png"),
        np.random.default_rng(0).integers(0, 255, (700, 700, 3), np.uint8),
    )
    (archive / "large.log").write_text("a line\n" * 200_000)
    done = run(archive)
    assert done.complete and done.summary["files"] == {"ok": 7}
    assert done.summary["other_files"] == {".log": 1, ".png": 1}
    (archive / "backup.nvr").write_bytes(np.random.default_rng(0).bytes(2 << 20))
    assert [problem["file"] for problem in run(archive).summary["problems"]] == ["backup.nvr"]


def test_every_video_stream_is_searched(run):
    done = run(FOOTAGE / "second_stream", clips=True)
    assert done.complete and done.summary["files"] == {"ok": 1}
    assert alarms(done)[["file", "stream"]].values.tolist() == [["two_lenses.mkv", 1]]
    assert run(FOOTAGE / "second_stream").scanned == 0


def test_a_stream_that_begins_midway_is_searched(run, archive):
    # Far enough from both ends that opening the file does not come across it.
    first, padding = encoded("mpegts", 300), (b"\x47\x1f\xff\x10" + b"\xff" * 184) * 30_000
    late = encoded("mpegts", 40, mpegts_start_pid="400", output_ts_offset="10")
    (archive / "a.ts").write_bytes(
        first + padding + late + padding + encoded("mpegts", 30, output_ts_offset="12")
    )
    assert run(archive).summary["frames"] == 370


@pytest.mark.parametrize("container", ["mp4", "avi", "matroska", "flv", "mpegts", "nut", "asf"])
def test_joined_files_are_searched_whole_or_are_incomplete(container, run, archive):
    one = encoded(container, 200)
    (archive / "one.dat").write_bytes(one)
    assert run(archive / "one.dat").complete
    (archive / "two.dat").write_bytes(one + one)
    done = run(archive / "two.dat")
    assert not done.complete or done.summary["frames"] == 400


def test_unfinished_files_are_incomplete_and_blank_padding_is_not(run, archive):
    problems = run(FOOTAGE / "unfinished").summary["problems"]
    assert [p["status"] for p in problems] == ["partial"] * 2 and "joined" in problems[1]["why"]
    flv = encoded("flv", 90)
    with av.open(io.BytesIO(flv)) as whole:
        tags = [packet.pos for packet in whole.demux()]
    (archive / "cut.flv").write_bytes(flv[: tags[45]])
    (archive / "padded.mp4").write_bytes(FLIGHT.read_bytes() + bytes(100_000))
    (problem,) = run(archive).summary["problems"]
    assert problem["file"] == "cut.flv" and "of a declared 3" in problem["why"]


def test_14_bit_counts_give_the_event_of_their_8_bit_copy(run):
    raw, plain = alarms(run(FOOTAGE / "raw_thermal")).itertuples()
    assert (raw.label, raw.start_s, raw.end_s) == (plain.label, plain.start_s, plain.end_s)


def test_a_16_bit_tiff_shows_its_target():
    (clip,) = find_clips(FOOTAGE / "raw_thermal_tiff")
    luma = next(iter(clip.reader())).pixels.luma.astype(int)
    assert abs(luma[121:127, 22:30].mean() - np.median(luma[124])) > 40


def test_the_stretch_is_steady_and_follows_a_drift():
    rng, stretch, means = np.random.default_rng(0), Stretch(), []
    for frame in range(900):
        counts = (
            rng.normal(7000, 4, (48, 64, 1)) + np.arange(64)[:, None] * 5 + 2 * max(frame - 100, 0)
        )
        counts[:2, :2] += 9000 * (50 < frame < 60)  # something hot goes by
        means.append(np.median(stretch.picture(counts.repeat(3, 2).astype(np.uint16), frame / 30)))
    assert np.ptp(means[:100]) <= 2 and abs(np.diff(means)).max() <= 3 and 60 < means[-1] < 220


def test_a_file_that_grows_during_the_scan_is_not_complete(run, archive, monkeypatch):
    (video := archive / "a.ts").write_bytes(encoded("mpegts", 20))
    keep = Results.keep

    def while_recording(*arguments):
        video.write_bytes(encoded("mpegts", 40))
        keep(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Results, "keep", while_recording)
        assert "changed" in run(archive).summary["problems"][0]["why"]
    done = run(archive)
    assert done.complete and done.summary["frames"] == 40


@pytest.mark.parametrize("names", [(b"\xe0", b"\xe1"), ("\u00e9".encode(), "e\u0301".encode())])
def test_names_that_look_alike_stay_two_files(names, run, archive):
    for source, name in zip((VIDEOS / "text.mp4", FLIGHT), names, strict=True):
        shutil.copy(source, archive / os.fsdecode(name + b".mp4"))
    assert run(archive).summary["files"] == {"ok": 1, "refused": 1}


def test_a_carriage_return_in_a_name_stays_in_its_cell(run, archive, tmp_path):
    shutil.copy(FLIGHT, archive / "a\rb.mp4")
    run(archive)
    assert set(pd.read_csv(path := tmp_path / "out/events.csv")["file"]) == {"a\rb.mp4"}
    assert set(read_table(path, path.read_bytes(), ["file"])["file"]) == {"a\rb.mp4"}


def test_a_recording_is_never_taken_for_an_output(archive):
    shutil.copytree(FOOTAGE / "name_like_an_output", archive / "clips")
    for folder in (archive / "clips", archive / "clips", archive):
        assert scan(folder, folder, clips=True).summary["files"] == {"ok": 2}


def test_one_pixel_is_no_traceback(run, tmp_path):
    done = run(FOOTAGE / "one_pixel", annotate=True)
    assert done.complete and not done.summary["notes"] and any(tmp_path.glob("out/annotated/*"))


def test_a_file_that_goes_before_its_clip_and_a_deep_folder_withhold_nothing(
    run, archive, monkeypatch
):
    for name in ("a.mp4", "b.mp4"):
        shutil.copy(FLIGHT, archive / name)
    archive.joinpath(*"d" * 40).mkdir(parents=True)
    replay = Scanner.replay
    monkeypatch.setattr(
        Scanner, "replay", lambda *a: (archive / "a.mp4").unlink(missing_ok=True) or replay(*a)
    )
    done = run(archive, clips=True)
    assert len(alarms(done)) == 2 and "folders deep" in done.summary["problems"][0]["why"]
    assert [note[:15] for note in done.summary["notes"]] == ["a.mp4: no video"]


@pytest.mark.parametrize(
    ("masks", "said"),
    [
        (["0,0,9999,9999"], "hides the whole"),
        (["0,0,9999,100", "0,100,9999,9999"], "hides the whole"),
        (["2000,0,50,50"], "covers none"),
        (["0.1,0.1,0.5,0.5"], "covers none"),
    ],
)
def test_a_mask_of_everything_or_nothing_is_an_error(masks, said, run):
    with pytest.raises(DronesiftError, match=said):
        run(FLIGHT, ignore=masks)


def test_a_guessed_rate_is_said_to_be_guessed(tmp_path):
    assert "times are guessed" in cli("scan", VIDEOS / "raw.h264", "--out", tmp_path).stderr
    assert "times are guessed" in (tmp_path / "report.html").read_text()
    assert "guessed" not in cli("scan", VIDEOS / "hevc.mp4", "--out", tmp_path).stderr


def test_other_paths_into_one_folder_say_what_they_leave_out(run, archive):
    first, second = (plain_video(archive / name, size=(64, 64)) for name in ("a.mp4", "b.mp4"))
    assert run(first).summary["notes"] == []
    assert "leave out 1 of the recordings" in run(second).summary["notes"][0]
    both = run([first, second])
    assert (both.scanned, both.summary["notes"]) == (0, [])


def test_low_rates_each_raise_an_alarm(run):
    assert len(set(alarms(run(FOOTAGE / "low_frame_rate"))["file"])) == 4


def test_a_flight_is_joined_across_recorders_names(run):
    files = run(FOOTAGE / "recorder_names").events["file"]
    assert files.str.split("/").str[0].tolist() == ["control", "dahua", "frigate"]


@pytest.mark.slow
@given(data=st.data())
def test_a_spoilt_archive_is_searched_whole_or_says_what_was_not(tmp_path_factory, data):
    folder = tmp_path_factory.mktemp("spoilt")
    names = "h264_bframes.mp4", "h264_bframes.avi", "audio_longer.mkv", "fragmented.mp4"
    file = Path(shutil.copy(VIDEOS / data.draw(st.sampled_from(names)), folder))
    plain_video(folder / "sound.mp4", 1, (32, 32))
    content, fault = (
        file.read_bytes(),
        data.draw(st.sampled_from(["drop", "rename", "cut", "zero", "join"])),
    )
    at = int(len(content) * data.draw(st.floats(0, 0.9)))
    if fault == "drop":
        file.unlink()
        file.symlink_to("gone")
    elif fault == "rename":
        file.rename(file.with_suffix(data.draw(st.sampled_from(["", ".jpg", ".tmp", ".MP4~"]))))
    else:
        spoilt = {
            "cut": content[:at],
            "zero": content[:at] + bytes(len(content) - at),
            "join": 2 * content,
        }
        file.write_bytes(spoilt[fault])
    done = scan(folder, folder / "out")
    assert not done.complete or done.summary["frames"] == 1 + 60 * (1 + (fault == "join"))


@pytest.mark.slow
def test_ctrl_c_stops_every_worker_and_says_how_to_go_on(archive, tmp_path):
    plain_video(archive / "0.mp4", 1, (64, 64))
    (archive / "1.ts").write_bytes(encoded("mpegts", 300) * 1000)
    for name in "234":
        (archive / f"{name}.ts").hardlink_to(archive / "1.ts")
    command = ["dronesift", "scan", archive, "--out", tmp_path / "out"]
    running = subprocess.Popen(
        command,
        env=environment(DRONESIFT_WORKERS=2),
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # As in a terminal. A background job would pass on its deafness to Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while len(list(tmp_path.glob("out/.scan/pieces/*/.*parquet*.partial"))) < 2 or not any(
        tmp_path.glob("out/.scan/*-*.json")
    ):
        assert running.poll() is None
        time.sleep(0.01)
    workers = psutil.Process(running.pid).children()
    for _ in range(2):
        os.killpg(running.pid, signal.SIGINT)
        time.sleep(0.01)
    said = running.communicate(timeout=60)[1]
    assert running.returncode == 130 and "same command again" in said and "Traceback" not in said
    assert len(list(tmp_path.glob("out/.scan/*-*.json"))) == 1
    assert all(
        worker.status() == psutil.STATUS_ZOMBIE for worker in psutil.wait_procs(workers, 5)[1]
    )
