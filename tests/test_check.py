import json
import shutil

import cv2
import numpy as np
import pytest
from helpers import VIDEOS, cli

from dronesift.dataset.alignment import MotionPeaks, find_misalignment
from dronesift.video.writer import write_video

FRAMES = 120


@pytest.fixture(autouse=True)
def away_from_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def checked(path):
    result = cli("check", path, "--json")
    return result.exit_code, json.loads(result.stdout)


def test_a_sound_dataset_passes_with_counts_a_sheet_and_a_fair_disk_estimate(
    footage, prepared, tmp_path
):
    status, audit = checked(footage)
    frames, flow, labels = prepared
    own, clip = labels[labels["clip"] == "synthetic_000"], audit["clips"][0]
    assert (status, audit["problems"]) == (0, [])
    assert [
        clip[name] for name in ("clip", "status", "frames", "width", "height", "labelled_frames")
    ] == ["synthetic_000", "ok", 48, 96, 64, 48]
    assert clip["boxes"] == own["label"].count() == sum(clip["boxes_by_size"].values())
    assert clip["empty_frames"] == own["label"].isna().sum()
    on_disk = sum(path.stat().st_size for folder in (frames, flow) for path in folder.glob("*.npz"))
    assert audit["disk_bytes"] == pytest.approx(2 * on_disk, rel=0.35)
    assert (cv2.imread(audit["contact_sheet"])[..., 1] > 220).any()


def test_every_fault_of_a_messy_dataset_is_reported_at_once(footage, tmp_path):
    raw = shutil.copytree(footage, tmp_path / "raw")
    shutil.copy(raw / "synthetic_000.mp4", raw / "[red]copy.mp4")
    for name in ("truncated.mkv", "text.mp4"):
        shutil.copy(VIDEOS / name, raw)
    (raw / "synthetic_001.mp4").unlink()
    (raw / "synthetic_002.csv").write_text("frame,label,x,y,w,h\n99,,,,,\n")
    (raw / "synthetic_003.csv").write_text("frame,label,x,y,w,h\nfirst,,,,,\n")
    status, audit = checked(raw)
    assert status == 1
    assert audit["duplicates"] == [["[red]copy", "synthetic_000"]]
    assert audit["labels_without_videos"] == [str(raw / "synthetic_001.csv")]
    assert {"[red]copy", "truncated"} <= set(audit["videos_without_labels"])
    assert [clip["status"] for clip in audit["clips"][-2:]] == ["refused", "partial"]
    problems = "\n".join(audit["problems"])
    assert (
        "labels 100 frames (0 to 99), but the video has 48" in problems
        and "synthetic_003.csv, line 2" in problems
    )
    assert "[red]copy and synthetic_000 are the same video" in cli("check", raw).stdout


def test_json_is_printed_even_for_a_path_that_is_not_there():
    status, audit = checked("nowhere")
    assert (status, audit["clips"]) == (1, [])


@pytest.mark.parametrize("px_a_frame", [0.3, 0.6, 1.0])
def test_a_slow_saturated_target_that_changes_only_at_its_rim_is_not_flagged(px_a_frame):
    y, x = np.mgrid[:100, :340] + 0.5
    centres, peaks = 20 + px_a_frame * np.arange(300), MotionPeaks(22)
    for centre in centres:
        # Soft in front and sharp behind, so that one rim changes more than the other.
        inside = (5 - np.hypot(x - centre, y - 50)) / np.where(x > centre, 1.5, 0.5)
        peaks.push((60 + 190 / (1 + np.exp(-inside.clip(-20, 20)))).astype(np.uint8))
    boxes = np.array([(centre - 11, 39, 22, 22) for centre in centres])
    assert np.nanmedian(abs(peaks.positions()[:, 0, 0] - centres)) < 1
    assert find_misalignment(peaks.positions(), np.arange(300), boxes, 30) is None


def flight(frame, kind):
    if kind == "hovering":
        return 100.0, 60.0
    return 20 + 1.5 * frame, 60 + (25 * np.sin(frame / 9) if kind == "turning" else 0)


@pytest.mark.parametrize(
    ("kind", "seen_at", "verdict"),
    [
        ("turning", lambda n: n, None),
        ("turning", lambda n: n + 2, "labels fit best 2 frames later"),
        ("straight", lambda n: n - 4, "labels fit best 4 frames earlier"),
        ("turning", lambda n: n * 30 / 24, "labelled at 24 fps, video is 30"),
        ("hovering", lambda n: n + 5, None),
    ],
)
def test_the_alignment_audit(kind, seen_at, verdict, tmp_path):
    y, x = np.mgrid[:128, :224] + 0.5
    spots = (
        np.exp(-((x - cx) ** 2 + (y - cy) ** 2) / 8)
        for cx, cy in (flight(n, kind) for n in range(FRAMES))
    )
    write_video(
        tmp_path / "a.mp4", (np.dstack([180 - 120 * spot] * 3).astype(np.uint8) for spot in spots)
    )
    rows = (
        f"{n},drone,{cx - 6},{cy - 6},12,12\n"
        for n in range(90)
        for cx, cy in [flight(seen_at(n), kind)]
    )
    (tmp_path / "a.csv").write_text("frame,label,x,y,w,h\n" + "".join(rows))
    status, audit = checked(tmp_path / "a.mp4")
    assert (audit["clips"][0]["alignment"], status) == (verdict, int(verdict is not None))
