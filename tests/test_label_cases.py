"""Labels as real tools write them. None may be lost, moved or taken for empty sky in silence."""

import json
import re
import shutil
import zipfile
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest
from helpers import CASES, cli, plain_video, printed_labels, store_every_frame
from hypothesis import given
from hypothesis import strategies as st
from projects import shell, tiny_project

from dronesift.boxes import XYWH
from dronesift.common.errors import DronesiftError
from dronesift.common.files import digest
from dronesift.dataset.exchange import load_labels
from dronesift.dataset.image_splits import with_image_splits
from dronesift.dataset.index import open_shards
from dronesift.dataset.labelling import label_dataset
from dronesift.labels.formats import matlab
from dronesift.labels.settings import LabelSettings
from dronesift.report.audit import audit_dataset
from dronesift.training.footage import Footage

LABELS = CASES / "labels"


@pytest.fixture(autouse=True)
def away_from_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def checked(path, *options):
    done = cli("check", path, "--json", *options)
    audit = json.loads(done.stdout)
    tally = audit["tally"]
    assert tally["read"] == tally["used"] + sum(tally["set_aside"].values())
    assert tally["used"] == sum(clip["boxes"] for clip in audit["clips"])
    return done.exit_code, audit


def labels_of(folder, **settings):
    store_every_frame(folder, Path())
    return label_dataset(folder, Path("info"), LabelSettings(**settings))


def written(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(content if isinstance(content, str) else json.dumps(content))
    return Path(path)


@pytest.mark.parametrize(
    ("case", "boxes"),
    {
        "ls_min_unlabelled": 20, "cvat_project_images_offset": 20, "cvat_job_overlap": 35,
        "cvat_skeleton_track": 10, "roboflow_yolo": 12, "roboflow_coco": 4, "ultra_split": 20,
        "ls_image_project": 4, "labelme": 4, "box_per_line": 10, "mot_from_zero": 20,
        "yolo_id_column": 10, "csv_width_height": 10,
    }.items(),
)  # fmt: skip
def test_every_box_is_read_and_lies_on_the_drone_of_its_own_picture(case, boxes):
    status, audit = checked(LABELS / case)
    assert (status, audit["tally"]["used"]) == (0, boxes)
    labels = labels_of(LABELS / case)
    assert labels["label"].tolist() == ["drone"] * boxes  # and no frame is known-empty
    shards = open_shards(Path("frames"), set(labels["clip"]))
    for box in labels[:: 19 if "ls_min" in case else 1].itertuples():  # it has two keyframes
        picture = shards[box.clip].read([box.frame])[0, 1].astype(float)
        within = picture[round(box.y) : round(box.y + box.h), round(box.x) : round(box.x + box.w)]
        assert abs(within.mean() - np.median(picture[round(box.y)])) > 20


@pytest.mark.parametrize(
    ("case", "said"),
    {
        "cvat_points": "points, lines and tags have no size",
        "csv_normalised": "these are shares of the picture",
        "csv_cell_message": "line 3: column x has 'n/a'",
        "class_uav": "labels.classes",
        "visdrone_classes": "the classes are 1, 4",
    }.items(),
)
def test_what_cannot_be_used_fails_and_says_why(case, said):
    status, audit = checked(LABELS / case)
    assert status == 1 and said in " ".join(audit["problems"] + audit["notes"])
    assert not any(clip["empty_frames"] for clip in audit["clips"])
    with pytest.raises(DronesiftError):
        labels_of(LABELS / case)


def test_visdrones_classes_are_in_its_eighth_column():
    assert checked(LABELS / "visdrone_classes")[1]["clips"][0]["boxes_by_class"] == {
        "4": 10,
        "1": 10,
    }


def test_check_prints_the_sum():
    said = cli("check", LABELS / "cvat_job_overlap").stdout
    assert "40 boxes read = 35 used + 5 set aside (5 given twice)" in said


def test_overlapping_jobs_fail_only_where_they_differ():
    job = shutil.copytree(LABELS / "cvat_job_overlap", Path("raw")) / "a/job_1/annotations.xml"
    job.write_text(re.sub(r'(frame="17".*?xtl=")\d+', r"\g<1>70", job.read_text()))
    assert "both label frame 17 of a, and differ" in checked("raw")[1]["problems"][0]


def test_mot_that_may_count_from_0_says_what_it_assumed_and_takes_a_setting():
    folder = LABELS / "mot_from_zero_late"
    assert "frames are taken to count from 1" in checked(folder)[1]["notes"][0]
    assert printed_labels(folder, "--frame-base", 0).dropna(subset="label")["frame"].min() == 5
    assert labels_of(folder, frame_base=0).dropna(subset="label")["frame"].min() == 5


@pytest.mark.parametrize("name", ["stamp.json", "cv_neg.xml", "track.csv"])
def test_numbers_past_the_limits_fail(name):
    with pytest.raises(DronesiftError, match=name):
        cli("labels", LABELS / "limits" / name)


def test_one_far_frame_is_one_row():
    assert printed_labels(LABELS / "limits/mot_max.txt")["frame"].tolist() == [9_999_998]


def test_a_small_zip_that_expands_hugely_is_refused():
    with zipfile.ZipFile("a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", "frame,label,x,y,w,h\n" + "0,,,,,\n" * 3_000_000)
    with pytest.raises(DronesiftError, match=r"a\.zip: a\.csv expands"):
        cli("labels", "a.zip")


TASK = "<meta><task><start_frame>0</start_frame><stop_frame>11</stop_frame></task></meta>"
TIMELINE = {
    "type": "timelinelabels",
    "value": {"ranges": [{"start": 2, "end": 5}], "timelinelabels": ["drone"]},
}
COCO = {
    "images": [{"id": 1, "file_name": "frame_000001.png"}],
    "categories": [{"id": 1, "name": "drone"}],
}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.xml", f"<annotations>{TASK}</annotations>"),
        ("a.xml", '<annotations><image name="frame_000001" width="64" height="48"/></annotations>'),
        (
            "a.xml",
            '<annotations><image name="1" width="64" height="48"><tag label="drone"/>'
            "</image></annotations>",
        ),
        (
            "a.json",
            [
                {
                    "data": {"video": "a.mp4"},
                    "annotations": [{"was_cancelled": False, "result": [TIMELINE]}],
                }
            ],
        ),
        ("a.json", COCO | {"annotations": []}),
        (
            "a.json",
            COCO | {"annotations": [{"image_id": 1, "category_id": 1, "keypoints": [5, 5, 2]}]},
        ),
        ("a/gt/gt.txt", ""),
        ("a.csv", "frame,label,x,y,w,h\n1,drone,5,5,0,0\n2,drone,-20,5,8,8"),
        ("a.csv", "frame,label,x,y,w,h\n1,drone,5,5,0,0\n1,bird,30,30,8,8"),
    ],
)
def test_no_frame_is_empty_without_evidence(name, content):
    plain_video(Path("raw/a.mp4"), size=(64, 48))
    written(f"raw/{name}", content)
    (clip,) = checked("raw")[1]["clips"]
    assert (clip["status"], clip["labelled_frames"], clip["problems"]) == ("ok", 0, [])


def test_matlabs_other_shapes_become_boxes_or_marks():
    polygons = np.empty(1, object)
    polygons[0] = np.array([[1, 2], [9, 3], [4, 8]])
    assert matlab._rectangles(polygons) == [(1, 2, 8, 6)]
    assert matlab._rectangles(np.array([[20, 30, 10, 4, 90]]))[0] == pytest.approx((18, 25, 4, 10))
    assert matlab._rectangles(np.array([[7, 8]])) == [(7, 8, 0, 0)]
    assert [len(matlab._rectangles(np.array([[flag]]))) for flag in (False, True)] == [0, 1]


def test_a_turned_box_in_a_label_studio_image():
    box = {
        "x": 50,
        "y": 10,
        "width": 10,
        "height": 10,
        "rotation": 90,
        "rectanglelabels": ["drone"],
    }
    size = {"original_width": 200, "original_height": 100}
    path = written("a.json", [{"image": "/data/upload/1/0a1b2c3d-sky.jpg", "label": [box | size]}])
    assert printed_labels(path, "--size", "200x100").loc[0, XYWH].tolist() == [90, 10, 10, 20]


@pytest.mark.parametrize(
    "table",
    ["frame,x,y,z\n1,2,3,4\n", "frame,lat,lon,alt,yaw,roll\n1,2,3,4,5,6\n", "1,2,3,4\n5,6,7,8\n"],
)
def test_another_programs_table_is_not_taken_for_labels(table):
    shutil.copytree(LABELS / "csv_width_height", "raw")
    written("raw/telemetry.csv", table)
    status, audit = checked("raw")
    assert (status, audit["tally"]["read"]) == (0, 10)


def still(path, seed, size=(96, 64)):
    """A picture with a dark drone, and its YOLO labels in the parallel folder."""
    rng = np.random.default_rng(seed)
    picture = cv2.resize(rng.integers(90, 250, (3, 4, 3), np.uint8), size)
    picture[20:28, 30:42] = 20
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(path, picture)
    box = f"0 {36 / size[0]} {24 / size[1]} {12 / size[0]} {8 / size[1]}"
    written(Path(path.replace("images", "labels")).with_suffix(".txt"), box)
    written("raw/data.yaml", "names: [drone]")


def test_photographs_are_stills_whatever_their_names_and_sizes():
    names = ["0001", "0002", "0003", "IMG 7 (copy)", "sunset", "a3f9c0d17b2e44d1"]
    for seed, name in enumerate(names):
        still(f"raw/images/{name}.jpg", seed, (96 + 8 * (seed > 3), 64))
    labels = labels_of(Path("raw"))
    assert labels["clip"].tolist() == sorted(f"images/{name}" for name in names)
    assert labels[XYWH].to_numpy() == pytest.approx(np.tile([30, 20, 12, 8], (6, 1)))


def test_frames_of_two_videos_in_one_folder_are_two_clips_and_gaps_are_not_motion():
    for number in (1, 2, 3, 300):
        still(f"raw/images/east_{number}.png", 1)
        still(f"raw/images/west_{number}.png", 2)
    labels = labels_of(Path("raw"))
    assert labels.groupby("clip").size().to_dict() == {"images/east": 4, "images/west": 4}
    footage = Footage(labels, Path("frames"))
    assert footage.nearest(footage[2], np.array([-2, 0, 2, 8]) / 30).tolist() == [0, 2, 2, 2]


@pytest.mark.slow
def test_a_roboflow_export_trains_and_keeps_its_split():
    folders = ["train"] * 5 + ["valid"] * 2 + ["test"] * 2
    for seed, folder in enumerate(folders):
        still(f"raw/{folder}/images/{'abcdefghi'[seed]}_jpg.rf.{digest(seed)}.jpg", seed)
    still(f"raw/test/images/a_jpg.rf.{digest(99)}.jpg", 99)  # a copy of the first
    project = tiny_project(Path("site"), Path("raw"), "sift")
    assert "10 boxes read = 10 used" in shell("dvc repro", project)
    splits = pd.read_csv("site/splits.csv").set_index("clip")["split"]
    assert splits.groupby(splits.index.str[:5]).agg(list).to_dict() == {
        "train": ["train"] * 5, "valid": ["val"] * 2, "test/": ["train", "test", "test"]
    }  # fmt: skip
    assert json.loads(Path("site/metrics/sift.json").read_text())["test"]["ap_loose"] is not None


def test_without_a_test_folder_validation_is_shared_out():
    names = [f"images/{folder}/{n}" for folder in ("train", "val") for n in "abcd"]
    clips = pd.DataFrame({"clip": names, "content": names, "images": 1, "split": ""})
    assert with_image_splits(clips)["split"].tolist() == ["train"] * 4 + ["val", "test"] * 2


@pytest.mark.slow
@given(
    data=st.data(),
    case=st.sampled_from(
        [
            "roboflow_yolo",
            "labelme",
            "cvat_job_overlap",
            "ultra_split",
            "cvat_project_images_offset",
        ]
    ),
)
def test_a_spoilt_data_set_gives_all_its_boxes_or_says_what_is_missing(
    tmp_path_factory, data, case
):
    folder = shutil.copytree(LABELS / case, tmp_path_factory.mktemp("spoilt") / "raw")
    whole, _ = audit_dataset(folder, LabelSettings())
    file = data.draw(st.sampled_from(sorted(path for path in folder.rglob("*") if path.is_file())))
    fault = data.draw(st.sampled_from(["drop", "rename", "cut", "garble"]))
    if fault == "drop":
        file.unlink()
    elif fault == "rename":
        file.rename(file.with_stem("other"))
    else:
        content = file.read_bytes()
        file.write_bytes(content[: len(content) // 3] if fault == "cut" else bytes(len(content)))
    audit, _ = audit_dataset(folder, LabelSettings())
    told = audit.problems or [note for note in audit.notes if note not in whole.notes]
    assert told or audit.tally == whole.tally
    assert not any(clip.empty_frames for clip in audit.clips)


def test_an_export_of_detections_keeps_ids_and_calls_no_frame_empty():
    found = pd.DataFrame(
        {"frame": range(6), "score": [0.9, 0.9, 0.1, 0.1, 0.9, 0.9], "x": range(6)}
    )
    found.assign(
        clip="a", label="drone", y=5, w=8, h=6, track=41, event=3, width=64, height=48
    ).to_parquet("d.parquet")
    assert printed_labels("d.parquet")[["frame", "track", "event"]].values.tolist() == [
        [n, 41, 3] for n in (0, 1, 4, 5)
    ]
    for to in ("coco", "cvat", "mot"):
        cli("labels", "d.parquet", "--to", to, "--out", to)
        (clip,) = load_labels(Path(to), LabelSettings())
        assert clip.table["frame"].tolist() == [0, 1, 4, 5]
    assert json.loads(Path("coco/a.json").read_text())["annotations"][0]["attributes"] == {
        "track_id": 41,
        "score": 0.9,
        "event": 3,
    }


def test_an_empty_cell_does_not_move_the_columns_after_it():
    Path("a.txt").write_text("1,1,10,20,30,40,1,-1,-1,-1\n2,1,,20,30,40,1,-1,-1,-1\n")
    with pytest.raises(DronesiftError, match=r"a\.txt, line 2"):
        cli("labels", "a.txt")


@pytest.mark.parametrize("row", ["1.5,2,3,4", '"1.5","2","3","4"', "1,5;2;3;4;", "1.5\t2\t3\t4"])
def test_a_box_a_line_as_a_spreadsheet_saves_it(row):
    Path("gt.csv").write_text(f"{row}\r\n,,,\r\n")
    (labels,) = load_labels(Path("gt.csv"), LabelSettings())
    assert labels.table[XYWH].to_numpy().tolist() == [[1.5, 2, 3, 4]]
