import json
import os
import re
import shutil
import signal
import subprocess
import time

import numpy as np
import onnx
import pandas as pd
import pytest
import torch
from helpers import CHECKOUT, VIDEOS, cli, flight, model_of, plain_video, sky
from projects import digests, environment, shell

from dronesift.archive import scan
from dronesift.archive.results import OUTPUTS, Results
from dronesift.common.errors import DronesiftError
from dronesift.dataset.discovery import Clip
from dronesift.flow.settings import FlowSettings
from dronesift.inference.predict import predict_clips
from dronesift.models.card import ModelCard, load_model
from dronesift.models.export import CandidateRows
from dronesift.models.model import Model
from dronesift.models.onnx_runtime import onnx_network
from dronesift.models.predict_settings import PredictSettings
from dronesift.models.thresholds import Thresholds
from dronesift.video.decoder import Decoder
from dronesift.video.reader import read_info
from dronesift.video.writer import write_video

CROSSING = flight(30, ((20, 40), 0), ((260, 70), 60))  # from 1 s to 3 s


@pytest.fixture(scope="module")
def pictures():
    return sky(120, CROSSING)


@pytest.fixture(scope="module")
def recorded(pictures, tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    write_video(folder / "gate/flight.mp4", pictures)
    write_video(folder / "gate/nothing.mp4", pictures[:25])
    return folder


@pytest.fixture
def archive(recorded, tmp_path):
    return shutil.copytree(recorded, tmp_path / "archive")


@pytest.fixture
def run(archive, tmp_path):
    return lambda paths=archive, **options: scan(paths, tmp_path / "out", **options)


def test_a_flight_is_one_event_with_its_times_and_path(run, archive, tmp_path):
    before = digests(archive, "**/*")
    done = run()
    (event,) = pd.read_csv(tmp_path / "out/events.csv").itertuples()
    assert (event.file, event.label) == ("gate/flight.mp4", "drone")
    assert (event.start_s, event.end_s) == pytest.approx(
        (1, 3), abs=0.3
    )  # it sees 8 frames each way
    for time_s, *place in json.loads(event.path)[:8]:
        assert place == pytest.approx(CROSSING.path[round(time_s * 30) - 30], abs=8)
    found = pd.read_parquet(tmp_path / "out/detections.parquet")
    assert list(found)[:9] == ["clip", "frame", "time_s", "label", "score", "x", "y", "w", "h"]
    assert set(found["clip"]) == {"gate/flight"} and (found["event"] == 1).sum() > 50
    assert done.complete and done.summary == json.loads((tmp_path / "out/summary.json").read_text())
    assert done.summary["hours_decoded"] == pytest.approx(145 / 30 / 3600, rel=1e-3)
    assert 0.2 < done.summary["workload_reduction"] < done.summary["detector_work_saved"] < 1
    assert digests(archive, "**/*") == before


def test_scan_finds_what_the_predict_stage_does(run, archive, tmp_path):
    run()
    clip = Clip("gate/flight", archive / "gate/flight.mp4")
    predicted, _ = predict_clips(load_model(), {clip: set()}, PredictSettings())
    scanned = pd.read_parquet(tmp_path / "out/detections.parquet").drop(columns="event")
    # Predictions have a row for each class of an object. A scan has one for the object.
    objects = predicted.sort_values("score").drop_duplicates(["frame", "track"], keep="last")
    objects = objects.sort_index().assign(score=objects["objectness"]).reset_index()
    pd.testing.assert_frame_equal(scanned, objects[list(scanned)], check_dtype=False)


def test_times_come_from_timestamps(run):
    events = run(VIDEOS / "gap_5s.mp4", min_score=0.2).events
    assert events["start_s"].tolist() == pytest.approx([0, 6], abs=0.1)


def test_masks_and_a_minimum_length(run):
    assert run(ignore=["gate/*:128,0,128,192"]).events["end_s"].tolist() == pytest.approx(
        [1.9], abs=0.1
    )
    assert len(run(ignore=["*nothing*:0,0,256,150"]).events) == 1
    assert run(min_length_s=2.5).events.empty
    with pytest.raises(DronesiftError, match=r"no file under .* matches 'yard/"):
        run(ignore=["yard/*:0,0,9,9"])
    for slip in ("1,2,3", "1,2,0,4", "a,b,c,d", "1,2,nan,4"):
        with pytest.raises(DronesiftError, match="X,Y,WIDTH,HEIGHT"):
            run(ignore=[slip])


@pytest.mark.parametrize(
    ("first", "second", "joined"),
    [
        ("yard_9.mp4", "yard_10.mp4", True),
        ("cam1_0900.mp4", "cam1_0901.mp4", True),
        ("cam1_0900.mp4", "cam2_0901.mp4", False),
        ("a/1.mp4", "b/2.mp4", False),
        ("yard_2.mp4", "yard_1.mp4", False),
    ],
)
def test_a_flight_is_joined_across_one_cameras_files(
    first, second, joined, pictures, run, tmp_path
):
    write_video(tmp_path / "cut" / first, pictures[:60])
    write_video(tmp_path / "cut" / second, pictures[60:])
    events = run(tmp_path / "cut").events
    assert len(events) == (1 if joined else 2)
    if joined:
        assert events.loc[0, ["file", "end_file"]].tolist() == [first, second]
        assert events.loc[0, ["end_s", "duration_s"]].tolist() == pytest.approx([1, 2], abs=0.3)
        apart = run(tmp_path / "cut", join=False)
        assert (len(apart.events), apart.scanned) == (2, 0)


def test_cameras_that_take_turns_in_a_folder_are_told_apart_by_their_view(pictures, run, tmp_path):
    other = sky(120, CROSSING, seed=4)
    for number, part in enumerate([pictures[:60], other[:60], pictures[60:], other[60:]]):
        write_video(tmp_path / f"cut/{number}.mp4", part)
    events = run(tmp_path / "cut").events.query("duration_s > 1")
    assert events[["file", "end_file"]].to_numpy().tolist() == [
        ["0.mp4", "2.mp4"],
        ["1.mp4", "3.mp4"],
    ]


def test_bad_files_are_named_and_never_read_as_no_drones(tmp_path):
    plain_video(tmp_path / "in/fine.mp4", size=(64, 64))
    for name in ("text.mp4", "truncated_at_packet.mp4"):
        shutil.copy(VIDEOS / name, tmp_path / "in")
    (tmp_path / "in/gone.mp4").symlink_to("nowhere")
    os.mkfifo(tmp_path / "in/pipe.mp4")
    (tmp_path / "in/odd.xyz").touch()
    done = cli("scan", tmp_path / "in", "--out", tmp_path / "out", "--min-score", 1)
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    bad = ["gone.mp4", "pipe.mp4", "text.mp4", "truncated_at_packet.mp4"]
    assert done.exit_code == 3 and all(name in done.stderr for name in bad)
    assert done.stdout.startswith("INCOMPLETE: 4 of 5 files") and "0 drone" not in done.stdout
    assert [problem["file"] for problem in summary["problems"]] == bad
    assert summary["hours_lost"] == pytest.approx(1 / 3600, rel=0.01)
    assert (summary["files_of_unknown_length"], summary["other_files"]) == (3, {".xyz": 1})
    assert cli("scan", tmp_path / "in/fine.mp4", "--out", tmp_path / "out").exit_code == 0


@pytest.mark.slow
def test_every_awkward_video_gets_its_known_outcome_with_threads(run, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    expected = pd.read_csv(VIDEOS / "expected.csv").query("outcome != 'ok'")
    problems = run(VIDEOS).summary["problems"]
    assert {p["file"]: p["status"] for p in problems} == dict(
        expected[["file", "outcome"]].to_numpy()
    )


def test_a_rerun_does_only_new_and_changed_files(run, archive, pictures, tmp_path):
    assert (run().scanned, run().scanned) == (2, 0)
    (old_loop,) = tmp_path.glob("out/pictures/*-loop.jpg")
    shutil.copy(archive / "gate/flight.mp4", archive / "=new.mp4")
    write_video(archive / "gate/flight.mp4", pictures[:20])
    done = run()
    assert (done.scanned, done.events["file"].tolist()) == (2, ["=new.mp4"])
    assert ",'=new.mp4," in (tmp_path / "out/events.csv").read_text()  # not a formula
    assert not old_loop.exists()


def test_a_new_threshold_or_length_searches_nothing_again(run, archive, tmp_path, monkeypatch):
    assert run(min_score=0.99).events.empty
    assert run().scanned == 0  # it decodes once more, for the new event's picture
    scan(archive, tmp_path / "fresh")
    tables = "summary.json", "events.csv", "detections.parquet"
    assert digests(tmp_path / "out", *tables) == digests(tmp_path / "fresh", *tables)
    assert len(list(tmp_path.glob("out/pictures/*"))) == 2
    monkeypatch.delattr(Decoder, "__iter__")
    first = run(min_length_s=1).events
    assert run(min_length_s=2.5).events.empty
    assert run(min_score=0.4).events["id"].tolist() == first["id"].tolist() != []


@pytest.mark.parametrize(("fps", "complete"), [(1, False), (2, True)])
def test_a_rate_too_low_to_search_is_no_clean_scan(fps, complete, pictures, tmp_path):
    write_video(tmp_path / "slow.mp4", pictures[::10], fps)
    done = cli("scan", tmp_path / "slow.mp4", "--out", tmp_path / "out")
    assert done.exit_code == (0 if complete else 3)
    assert ("frame rate is too low: 1 fps" in done.stderr) != complete
    assert len(pd.read_csv(tmp_path / "out/events.csv")) == 1


@pytest.mark.slow
def test_a_killed_scan_says_so_and_resumes(run, archive, tmp_path):
    run()
    for number in range(8):
        shutil.copy(archive / "gate/flight.mp4", archive / f"copy {'abcdefgh'[number]}.mp4")
    command = ["dronesift", "scan", archive, "--out", tmp_path / "out"]
    killed = subprocess.Popen(command, env=environment())
    while len(list(tmp_path.glob("out/.scan/*-*.json"))) < 4:
        assert killed.poll() is None
        time.sleep(0.002)
    killed.send_signal(signal.SIGKILL)
    killed.wait()
    assert "INCOMPLETE" in (tmp_path / "out/report.html").read_text()
    assert not json.loads((tmp_path / "out/summary.json").read_text())["complete"]
    assert 0 < run().scanned <= 6
    scan(archive, tmp_path / "unbroken")
    everything = *OUTPUTS, "pictures/*", "**/*.partial"
    assert digests(tmp_path / "out", *everything) == digests(tmp_path / "unbroken", *everything)


@pytest.mark.parametrize("scanned_before", [False, True])
@pytest.mark.parametrize("name", ["events.csv", "report.html"])
def test_it_overwrites_only_what_it_wrote(name, scanned_before, run, tmp_path):
    (tmp_path / "out").mkdir()
    if scanned_before:
        run()
    (tmp_path / "out" / name).write_text("my notes")
    before = digests(tmp_path / "out", "**/*")
    with pytest.raises(DronesiftError, match=f"{name}: no scan wrote this"):
        run()
    assert digests(tmp_path / "out", "**/*") == before


def test_two_scans_cannot_share_a_folder(run, tmp_path):
    with Results(tmp_path / "out").claimed(), pytest.raises(DronesiftError, match="another scan"):
        run()


def test_videos_of_the_results_play_and_are_not_taken_for_footage(archive):
    for out in (archive / "found", archive):
        done = scan(archive, out, clips=True, annotate=True)
        assert done.summary["files"] == {"ok": 2}
    (clip,) = archive.glob("found/clips/*.mp4")
    assert read_info(clip).frames == pytest.approx(120, abs=8)
    assert clip.name in (archive / "found/report.html").read_text()
    assert sorted(read_info(path).frames for path in archive.glob("annotated/*")) == [25, 120]


def test_files_of_one_name_stay_apart_and_one_file_counts_once(run, archive, tmp_path):
    copy = shutil.copytree(archive, tmp_path / "copy")
    shutil.copy(archive / "gate/flight.mp4", archive / "gate/flight.mov")
    events = run([archive, copy / "gate/flight.mp4", archive / "gate"]).events
    assert events["clip"].tolist() == [
        "archive/gate/flight.mov",
        "archive/gate/flight.mp4",
        "copy/gate/flight",
    ]


def test_a_folder_with_no_video_is_an_error_and_no_clean_scan(run, tmp_path):
    (tmp_path / "empty").mkdir()
    for name, message in (("empty", "holds no video"), ("absent", "no such file")):
        with pytest.raises(DronesiftError, match=message):
            run(tmp_path / name)
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_the_shipped_model_scans_without_importing_torch(archive, tmp_path):
    script = "from dronesift.archive import scan; scan('archive', 'out'); import sys"
    assert shell(f'python -c "{script}; print(*sys.modules)"', tmp_path).split().count("torch") == 0


@pytest.fixture
def paper_model(tmp_path):
    settings = model_of(width=0.125, window=3, input="flow")
    card = ModelCard(classes=["drone"], model=settings, flow=FlowSettings())
    Model(card).stored().with_card(thresholds=Thresholds(score=0.5)).save(tmp_path / "paper")
    return tmp_path / "paper"


def test_any_model_of_the_pipeline_scans(paper_model, archive, tmp_path, capsys):
    done = scan(archive / "gate/nothing.mp4", tmp_path / "out", model=paper_model, min_score=0.001)
    assert len(done.events) and done.summary["workload_reduction"] == 0
    assert "scan: on the CPU" in capsys.readouterr().err


@pytest.mark.slow
def test_export_gives_torchs_answers_at_any_size(paper_model, tmp_path):
    cli("export", "--model", paper_model, "--out", out := tmp_path / "m.onnx")
    window = torch.randint(0, 255, (3, 5, 3, 64, 160), dtype=torch.uint8)
    expected = CandidateRows(Model.of(load_model(paper_model)).detector)(window).detach()
    assert np.allclose(onnx_network(out.read_bytes())(window.numpy()), expected, atol=1e-3)
    exported = onnx.load(out)
    assert json.loads(exported.metadata_props[0].value)["classes"] == ["drone"]
    for weights in exported.graph.initializer:
        weights.ClearField("raw_data")  # which may spell anything
    assert ".py" not in str(exported)
    with pytest.raises(DronesiftError, match="already there"):
        cli("export", "--out", out)


@pytest.mark.slow
def test_the_manuals_examples_run(archive, tmp_path):
    page = (CHECKOUT / "docs/scan.md").read_text()
    shell("".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)), tmp_path, FOOTAGE=archive)
    examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    (tmp_path / "example.py").write_text("\n".join([f"FOOTAGE = '{archive}'", *examples]))
    assert "gate/flight.mp4" in shell("python example.py", tmp_path, DRONESIFT_WORKERS=2)
    assert len(examples) == 2 and (tmp_path / "sift.onnx").exists()
    assert cli("labels", tmp_path / "found/detections.parquet").stdout.startswith("clip,frame")


def test_only_taking_a_mask_away_searches_its_files_again(run, archive):
    assert run(ignore=["*flight*:0,0,256,150"]).events.empty
    unmasked, masked = run(), run(ignore=["*flight*:0,0,256,150"])
    assert (unmasked.scanned, len(unmasked.events)) == (1, 1)
    assert (masked.scanned, len(masked.events)) == (0, 0)
    shutil.copy(archive / "gate/nothing.mp4", archive / "flat.mp4")
    assert run(archive / "gate", ignore=["fl*:0,0,256,150"]).events.empty
    assert len(run(ignore=["fl*:0,0,256,150"]).events) == 1


def test_a_dead_link_to_a_cameras_folder_makes_a_scan_incomplete(run, archive):
    (archive / "yard").symlink_to("unmounted")
    (archive / "loop.mp4").symlink_to("loop.mp4")
    assert {problem["file"] for problem in run().summary["problems"]} == {"yard", "loop.mp4"}
