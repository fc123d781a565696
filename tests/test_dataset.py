import json
import shutil
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import cv2
import numpy as np
import pandas as pd
import pytest
from helpers import FORMATS, VIDEOS, plain_video

from dronesift.common.errors import DronesiftError
from dronesift.dataset.catalogue import read_catalogue
from dronesift.dataset.discovery import find_clips
from dronesift.dataset.labelling import label_dataset
from dronesift.dataset.pairing import label_files, pair_labels
from dronesift.dataset.videos import index_videos
from dronesift.labels.settings import LabelSettings
from dronesift.simulation.sample import write_sample
from dronesift.simulation.settings import SampleSettings

HEADER = "frame,label,x,y,w,h\n"


@pytest.fixture
def raw(tmp_path):
    (tmp_path / "raw").mkdir()
    return tmp_path / "raw"


def lay_out(raw, files):
    for name, text in files.items():
        (raw / name).parent.mkdir(parents=True, exist_ok=True)
        if name.endswith((".mp4", ".avi")):
            plain_video(raw / name, size=(64, 48))
        elif name.endswith(".png"):
            cv2.imwrite(str(raw / name), np.zeros((48, 64), np.uint8))
        else:
            (raw / name).write_text(text)


def labels_of(raw):
    index_videos(raw, raw.parent / "info")
    return label_dataset(raw, raw.parent / "info", LabelSettings())


def paired(raw):
    return pair_labels(raw, label_files(raw), find_clips(raw), LabelSettings())


def boxed_frames(raw):
    return labels_of(raw).dropna(subset="label").groupby("clip")["frame"].agg(list).to_dict()


def test_every_format_beside_its_video_in_one_dataset(raw):
    shutil.copytree(FORMATS, raw, dirs_exist_ok=True, ignore=shutil.ignore_patterns("expected.csv"))
    video = plain_video(raw.parent / "yard.mp4")
    for folder in list(raw.iterdir()):
        shutil.copy(video, folder)
    shutil.make_archive(raw / "yolo/yard", "zip", raw / "yolo/yard")
    shutil.rmtree(raw / "yolo/yard")
    counts = labels_of(raw).groupby("clip")["label"].count().to_dict()
    assert counts == {
        f"{f.name}/yard": 8 if f.name in ("anti_uav", "drone_vs_bird") else 15
        for f in raw.iterdir()
    }


def test_one_csv_for_many_clips(raw):
    lay_out(
        raw,
        {
            "a/x.mp4": "",
            "b/x.mp4": "",
            "y.mp4": "",
            "all.csv": f"clip,{HEADER}a/x,1,drone,1,1,5,5\n"
            "b\\x.mp4,2,drone,1,1,5,5\nY,3,drone,1,1,5,5",
        },
    )
    assert boxed_frames(raw) == {"a/x": [1], "b/x": [2], "y": [3]}


def test_one_coco_export_for_many_clips(raw):
    names = ["north/frame_000001.png", "south_000002.jpg"]
    export = {
        "images": [{"id": n, "file_name": name} for n, name in enumerate(names)],
        "annotations": [{"image_id": n, "category_id": 1, "bbox": [1, 1, 5, 5]} for n in (0, 1)],
        "categories": [{"id": 1, "name": "drone"}],
    }
    lay_out(
        raw,
        {
            "videos/north.mp4": "",
            "videos/south.mp4": "",
            "annotations/instances_default.json": json.dumps(export),
        },
    )
    assert boxed_frames(raw) == {"videos/north": [1], "videos/south": [2]}


def test_parallel_folders_of_videos_and_annotations(raw):
    lay_out(
        raw,
        {
            "videos/a.mp4": "",
            "videos/b.mp4": "",
            "annotations/a.txt": "4 1 1 1 5 5 drone",
            "annotations/b.txt": "0 0",
        },
    )
    assert boxed_frames(raw) == {"videos/a": [4]}


def test_labels_of_numbered_images_go_by_name_not_by_number(raw):
    images = {f"images/pan/{number}.png": "" for number in (1, 2, 10)}
    lay_out(
        raw,
        images
        | {
            "labels/pan/10.txt": "0 0.5 0.5 0.1 0.1",
            "labels/pan/1.txt": "",
            "classes.txt": "drone",
        },
    )
    assert labels_of(raw)[["clip", "frame"]].values.tolist() == [
        ["images/pan", 0],
        ["images/pan", 2],
    ]


def test_a_mot_sequence_folder(raw):
    images = {f"{name}/img1/00000{n}.png": "" for name in "ab" for n in (1, 2, 3)}
    lay_out(
        raw,
        images | {"a/gt/gt.txt": "2,1,5,5,4,4,1,-1,-1,-1", "b/gt/gt.txt": "3,1,5,5,4,4,1,-1,-1,-1"},
    )
    assert boxed_frames(raw) == {"a/img1": [1], "b/img1": [2]}


def test_labels_never_go_to_a_video_of_another_name(raw):
    row = HEADER + "1,drone,1,1,5,5"
    lay_out(raw, {"a.mp4": "", "a.csv": row, "cam1/b.mp4": "", "cam2/b.csv": row, "gone.csv": row})
    pairing = paired(raw)
    assert list(pairing.labels) == ["a"]
    assert [labels.source.name for labels in pairing.orphans] == ["gone.csv", "b.csv"]
    with pytest.raises(DronesiftError, match=r"gone\.csv: no video or image belongs"):
        labels_of(raw)


def test_only_an_absolute_path_may_have_more_folders_than_its_clip(raw):
    rows = "removed/a,1,drone,1,1,5,5\nD:\\footage\\b.mp4,2,drone,1,1,5,5"
    lay_out(raw, {"a.mp4": "", "b.mp4": "", "all.csv": f"clip,{HEADER}{rows}"})
    assert list(paired(raw).labels) == ["b"]


def test_drone_free_makes_frames_empty_and_no_labels_does_not(raw):
    lay_out(raw, {"calm.mp4": "", "unseen.mp4": "", "Clips.csv": "Clip;Drone free\ncalm.mp4;YES\n"})
    lay_out(raw, {"a.mp4": "", "a.csv": HEADER + "1,drone,1,1,5,5"})
    table = labels_of(raw).query("clip != 'a'")
    assert (set(table["clip"]), len(table), table["label"].count()) == ({"calm"}, 12, 0)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.csv": HEADER + "1,,,,,", "a.txt": "1 1 1 1 5 5 drone"}, "both label frame 1"),
        ({"a.avi": "", "a.csv": HEADER + "1,,,,,"}, "could belong to a.avi or a.mp4"),
        ({"a.json": "{}"}, r"a\.json: holds no labels in a known format"),
        (
            {"a.csv": HEADER + "1,drone,1,1,5,5", "clips.csv": "clip,drone_free\na,1"},
            "calls a drone_free",
        ),
        ({"clips.csv": "clip,split\na,trian"}, "line 2: split 'trian'"),
        ({"clips.csv": "clip,spilt\na,test"}, "misspelt 'split'"),
        ({}, "no clip has labels"),
    ],
)
def test_a_dataset_that_contradicts_itself_stops(raw, files, message):
    lay_out(raw, {"a.mp4": ""} | files)
    with pytest.raises(DronesiftError, match=message):
        labels_of(raw)


def test_a_labelled_video_that_cannot_be_read_stops(raw):
    shutil.copy(VIDEOS / "no_moov.mp4", raw)
    lay_out(raw, {"no_moov.csv": HEADER + "1,,,,,"})
    with pytest.raises(DronesiftError, match=r"no_moov\.mp4: has labels"):
        labels_of(raw)


def test_the_sample_repeats_and_is_mostly_empty(tmp_path):
    lay_out(tmp_path / "b", {"mine.csv": "kept", "synthetic_007.csv": "from a bigger sample"})
    for name in "ab":
        # Each in a new process, like the stage: in a well-used one, the encoder's bytes can vary.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            settings = SampleSettings(clips=2, frames=60, size=(96, 64))
            pool.submit(write_sample, tmp_path / name, settings).result()
    for file in (tmp_path / "a").iterdir():
        assert file.read_bytes() == (tmp_path / "b" / file.name).read_bytes()
    assert [file.name for file in (tmp_path / "b").glob("*[e7].csv")] == ["mine.csv"]
    labels = pd.concat(map(pd.read_csv, (tmp_path / "a").glob("*.csv")))
    assert set(labels["label"].dropna()) == {"drone", "bird"}
    assert labels["label"].isna().sum() >= 60


@pytest.mark.parametrize(
    ("cell", "weight"), [("", 1), ("4", 4), ("0,5", 0.5), ("0", None), ("x", None), ("inf", None)]
)
def test_a_clips_training_weight(cell, weight, tmp_path):
    (tmp_path / "clips.csv").write_text(f"Clip;Train weight\na;{cell}\n")
    if weight:
        assert read_catalogue(tmp_path, ["a", "b"])["train_weight"].tolist() == [weight, 1]
    else:
        with pytest.raises(DronesiftError, match=r"clips\.csv, line 2: train_weight"):
            read_catalogue(tmp_path, ["a"])
