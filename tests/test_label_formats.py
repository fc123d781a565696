import json
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest
from helpers import FORMATS, cli, info, plain_video, printed_labels, shared
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO

from dronesift.boxes import XYWH
from dronesift.common.errors import DronesiftError
from dronesift.dataset.exchange import ClipTable, export, load_labels
from dronesift.dataset.pairing import label_files
from dronesift.labels.placement import place
from dronesift.labels.reader import read_labels
from dronesift.labels.settings import LabelSettings

EXPORTS = {
    folder.name: next(folder.iterdir()) for folder in sorted(FORMATS.iterdir()) if folder.is_dir()
}
EXPECTED = pd.read_csv(FORMATS / "expected.csv")


@pytest.fixture(scope="module")
def yard(tmp_path_factory):
    return plain_video(tmp_path_factory.mktemp("video") / "yard.mp4")


def assert_is_yard(table, name="csv"):
    drones_only = name in ("drone_vs_bird", "anti_uav")
    expected = EXPECTED[EXPECTED["label"] == "drone"] if drones_only else EXPECTED
    boxes, expected = (
        t.dropna(subset="label").sort_values(["frame", "label"]) for t in (table, expected)
    )
    assert boxes[["frame", "label"]].values.tolist() == expected[["frame", "label"]].values.tolist()
    assert boxes[XYWH].to_numpy() == pytest.approx(expected[XYWH].to_numpy(), abs=0.01)
    if name != "csv":
        assert table["frame"][table["label"].isna()].tolist() == (
            [0, 1, 10, 11] if drones_only else [0, 1]
        )


def placed(path, on=None, **settings):
    found, errors = read_labels(label_files(path), LabelSettings(**settings), expected={path})
    if errors:
        raise errors[0]
    (labels,) = found
    return place(labels, on or info(), LabelSettings(**settings)).table


def written(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return path


@pytest.mark.parametrize("name", EXPORTS)
def test_each_export_gives_the_known_boxes(name, yard):
    table = printed_labels(EXPORTS[name], "--video", yard)
    assert list(table.columns[:7]) == ["clip", "frame", "label", *XYWH]
    assert_is_yard(table, name)


@pytest.mark.parametrize("name", EXPORTS)
def test_a_video_is_needed_only_where_the_format_has_no_size(name):
    if name in ("yolo", "ultralytics", "label_studio"):
        with pytest.raises(DronesiftError, match="--video"):
            cli("labels", EXPORTS[name])
    else:
        table = printed_labels(EXPORTS[name])
        assert set(table["clip"]) == {"yard"}
        assert_is_yard(table, name)


@pytest.mark.parametrize("name", EXPORTS)
def test_a_zip_saved_on_windows_reads_the_same(name, tmp_path):
    with zipfile.ZipFile(tmp_path / "task_7.zip", "w") as archive:
        for file in filter(lambda path: path.is_file(), (FORMATS / name).rglob("*")):
            text = file.read_text().replace("\n", "\r\n")
            archive.writestr(str(file.relative_to(FORMATS / name)), "\ufeff" + text)
    assert_is_yard(placed(tmp_path / "task_7.zip"), name)


@given(data=st.data(), name=st.sampled_from(list(EXPORTS)))
def test_a_mangled_file_is_read_or_refused_but_never_crashes(tmp_path_factory, data, name):
    folder = shutil.copytree(FORMATS / name, tmp_path_factory.mktemp("mangled") / "export")
    file = data.draw(
        st.sampled_from(sorted(p for p in folder.rglob("*") if p.is_file() and p.stat().st_size))
    )
    content = file.read_bytes()
    at = data.draw(st.integers(0, len(content)))
    junk = data.draw(
        st.sampled_from(
            [b"", b"-", b"nan", b"\xff", b"1e999", b"99999999999999999999", b'"', b"\n", b"null"]
        )
    )
    file.write_bytes(content[:at] + junk + content[at + data.draw(st.integers(0, 6)) :])
    try:
        tables = load_labels(folder, LabelSettings(), size=(640, 512))
    except DronesiftError as error:
        assert str(folder) in str(error)
    else:
        assert all(np.isfinite(t.table.dropna(subset="label")[XYWH]).all(axis=None) for t in tables)


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace(",", ";").replace(";16;", ";16,0;"),
        lambda text: text.replace(",", "\t").upper(),
        lambda text: "\ufeffYard labels,,\r\n\r\n" + text.replace("\n", "\r\n,,,,,,\r\n"),
        lambda text: '"' + text.strip().replace(",", '", "').replace("\n", '"\n"') + '"',
    ],
    ids=["semicolons", "tabs in capitals", "title and blank rows", "quoted"],
)
def test_our_csv_as_spreadsheets_save_it(resave, tmp_path):
    assert_is_yard(
        placed(written(tmp_path / "yard.csv", resave((FORMATS / "expected.csv").read_text())))
    )


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("3,drone,1,2,3,", "line 2: a box needs"),
        ("3.5,drone,1,2,3,4", "line 2: 3.5 is not a whole"),
        ("3,drone,1,5,2,3,4", "line 2: 7 cells under 6"),
        ("3,drone,1,2,-3,4", "frame 3.*not a box"),
        ("12,drone,1,2,3,4", "labels 13 frames.*video has 12"),
        ("1,drone,900,2,10,4\n2,drone,910,2,10,4", "920x6.*640x512"),
    ],
)
def test_a_bad_row_is_named(row, message, tmp_path):
    with pytest.raises(DronesiftError, match=rf"yard\.csv.*{message}"):
        placed(written(tmp_path / "yard.csv", f"frame,label,x,y,w,h\n{row}\n"))


def test_labels_for_another_size_stop_with_both_sizes():
    with pytest.raises(DronesiftError, match=r"640x512.*1280x720"):
        placed(EXPORTS["coco"], info(size=(1280, 720)))


def test_classes_are_mapped_and_boxes_cut_to_the_picture(tmp_path):
    rows = "frame,label,x,y,w,h\n0,UAV,-4,500,10,20\n1,kite,5,5,5,5\n2,person,5,5,5,5\n"
    table = placed(
        written(tmp_path / "a.csv", rows),
        classes={"uav": "Drone", "kite": "ignore", "person": None},
    )
    assert table.iloc[0][["label", *XYWH]].tolist() == ["drone", 0, 500, 6, 12]
    assert table["ignore"].tolist() == [False, True, False]
    assert table["label"].isna().tolist() == [
        False,
        False,
        True,
    ]  # and frames 3 to 11 stay unlabelled


def test_labels_stop_where_the_damage_starts():
    table = placed(EXPORTS["mot"], info(frames=9, usable_frames=5, damage=["cut"]))
    assert table["frame"].tolist() == [0, 1, 2, 3, 4]


def test_the_named_format_overrides_recognition(tmp_path):
    path = written(tmp_path / "a.txt", "3 1 101 201 16 8\n")  # both MOT and early Drone-vs-Bird
    assert placed(path)["frame"].tolist() == [3]
    assert placed(path, format="mot").dropna(subset="label")["frame"].tolist() == [2]


def test_mot_by_the_specification_counts_from_one_and_has_no_class(tmp_path):
    path = written(tmp_path / "gt.txt", "3,1,101,201,16,8,1,-1,-1,-1\n4,2,11,21,16,8,0,-1,-1,-1\n")
    boxes = placed(path).dropna(subset="label")
    assert boxes[["frame", "label", "x", "y", "ignore"]].values.tolist() == [
        [2, "drone", 100, 200, False],
        [3, "drone", 10, 20, True],
    ]
    assert placed(path, pixel_base=0)["x"].max() == 101


def test_voc_by_the_devkit_counts_from_one_inclusive(tmp_path):
    corners = "<xmin>101</xmin><ymin>201</ymin><xmax>116</xmax><ymax>208</ymax>"
    item = f"<object><name>drone</name><difficult>1</difficult><bndbox>{corners}</bndbox></object>"
    written(tmp_path / "Annotations/000002.xml", f"<annotation>{item}</annotation>")
    assert placed(tmp_path).iloc[0][["frame", *XYWH, "ignore"]].tolist() == [
        2,
        100,
        200,
        16,
        8,
        True,
    ]


def test_coco_goes_by_file_name_and_ignores_crowds(tmp_path):
    images = [
        {"id": 1, "file_name": "frame_000007.png"},
        {"id": 2, "file_name": "frame_000003.png"},
    ]
    crowd = {"image_id": 1, "category_id": 9, "bbox": [1, 2, 3, 4], "iscrowd": 1}
    single = crowd | {"iscrowd": "0"}
    path = written(
        tmp_path / "a.json",
        {
            "images": images,
            "annotations": [crowd, single],
            "categories": [{"id": 9, "name": "bird"}],
        },
    )
    assert placed(path)[["frame", "ignore"]].values.tolist() == [[3, False], [7, True], [7, False]]


def cvat_task(number, subset, start, stop, step):
    return (
        f"<task><id>{number}</id><source>v{number}.mp4</source><subset>{subset}</subset>"
        f"<size>{(stop - start) // step + 1}</size>"
        f"<start_frame>{start}</start_frame><stop_frame>{stop}</stop_frame><frame_filter>step={step}</frame_filter></task>"
    )


def cvat_track(frames, task=1, extra=""):
    boxes = "".join(
        f'<box frame="{frame}" outside="0" xtl="10" ytl="20" xbr="26" ybr="28" {extra}/>'
        for frame in frames
    )
    return f'<track id="0" label="drone" task_id="{task}">{boxes}</track>'


def test_a_cvat_project_offsets_each_task_within_its_subset(tmp_path):
    tasks = cvat_task(1, "a", 2, 8, 3) + cvat_task(2, "b", 0, 4, 1) + cvat_task(3, "a", 0, 3, 1)
    tracks = cvat_track([5]) + cvat_track([1], task=2) + cvat_track([2 + 3 * 3 + 2], task=3)
    path = written(
        tmp_path / "p.xml",
        f"<annotations><meta><project><tasks>{tasks}</tasks></project></meta>{tracks}</annotations>",
    )
    table = printed_labels(path)
    assert table.dropna(subset="label")[["clip", "frame"]].values.tolist() == [
        ["v1", 5],
        ["v2", 1],
        ["v3", 2],
    ]
    assert table["frame"][table["clip"] == "v1"].tolist() == [2, 5, 8]


def test_a_cvat_job_with_a_deleted_frame_and_a_turned_box(tmp_path):
    job = "<job><start_frame>4</start_frame><stop_frame>7</stop_frame></job>"
    size = "<original_size><width>640</width><height>512</height></original_size>"
    track = cvat_track([5, 7], extra='rotation="90"')
    table = placed(
        written(tmp_path / "j.xml", f"<annotations><meta>{job}{size}</meta>{track}</annotations>")
    )
    assert table["frame"].tolist() == [4, 5, 7]
    assert table.iloc[1][XYWH].tolist() == pytest.approx([14, 16, 8, 16])


def test_label_studio_at_24_fps_lands_on_a_30_fps_video_by_time(tmp_path):
    keys = [
        {"frame": n, "time": n / 24, "enabled": n == 1, "x": x, "y": 0, "width": 5, "height": 5}
        for n, x in ((1, 0), (25, 60))
    ]
    region = {
        "type": "videorectangle",
        "value": {"framesCount": 48, "sequence": keys, "labels": ["drone"]},
    }
    path = written(
        tmp_path / "a.json", [{"annotations": [{"result": [region]}], "data": {"video": "a.mp4"}}]
    )
    table = placed(path, info(frames=60, size=(100, 100)))
    assert table["frame"].tolist() == list(range(60))
    assert table["x"].dropna().tolist() == pytest.approx(np.arange(31) * 2.0)  # 60 px in one second
    with pytest.raises(DronesiftError, match=r"2\.00 s.*1\.00 s"):
        placed(path, info(frames=30))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("deep.json", '{"gt_rect":' + "[" * 200_000),
        ("long.xml", f"<annotations><meta>{cvat_task(1, 'a', 0, 10**12, 1)}</meta></annotations>"),
        ("cut.zip", "PK\x03\x04"),
        ("other.mat", "MATLAB 5.0 MAT-file"),
    ],
    ids=lambda value: value[:9],
)
def test_a_file_past_the_limits_or_cut_short_is_refused(name, content, tmp_path):
    with pytest.raises(DronesiftError, match=name):
        placed(written(tmp_path / name, content))


def test_a_label_never_reaches_a_spreadsheet_as_a_formula(tmp_path):
    printed = cli(
        "labels", written(tmp_path / "a.csv", "frame,label,x,y,w,h\n0,=1+1,-1,2,3,4\n")
    ).stdout
    assert ",'=1+1,-1.0," in printed
    assert placed(written(tmp_path / "b.csv", printed))["label"].tolist() == ["=1+1"]


@pytest.mark.parametrize("to", ["coco", "mot", "cvat"])
def test_exports_read_back_and_overwrite_nothing(to, tmp_path):
    cli("labels", EXPORTS["cvat_images"], "--to", to, "--out", tmp_path)
    table = printed_labels(tmp_path)
    assert_is_yard(table, to)
    assert table["track"].nunique() == 2
    with pytest.raises(DronesiftError, match="already there"):
        cli("labels", EXPORTS["coco"], "--to", to, "--out", tmp_path)


def test_predictions_export_as_coco_that_pycocotools_opens(tmp_path):
    predictions = EXPECTED.assign(
        score=np.where(EXPECTED["label"] == "drone", 0.9, 0.1), width=640, height=512
    )
    predictions.to_parquet(tmp_path / "p.parquet")
    cli("labels", tmp_path / "p.parquet", "--to", "coco", "--out", tmp_path / "out")
    boxes = [item["bbox"] for item in COCO(tmp_path / "out/yard.json").anns.values()]
    assert boxes == EXPECTED.query("label == 'drone'")[XYWH].values.tolist()


def test_a_clip_name_cannot_steer_an_export_out_of_its_folder(tmp_path):
    files = export([ClipTable("../../up", placed(EXPORTS["coco"]), (640, 512))], "coco", tmp_path)
    assert files == [tmp_path / "up.json"]


def test_public_cvat_file_with_a_step():
    table = printed_labels(shared("formats/public/cvat_video_step3.xml"))
    assert table["frame"].tolist() == [10, 16, 19]  # 13 has a line round which no box was drawn
    assert table.dropna(subset="label")[["frame", "label", *XYWH]].values.tolist() == [
        [10, "ii", 3, 4, 7, 1]
    ]


def test_public_label_studio_file():
    boxes = printed_labels(
        shared("formats/public/label_studio_opossum.json"), "--size", "1280x720"
    ).dropna(subset="label")
    assert (len(boxes), boxes["frame"].nunique(), boxes["track"].nunique()) == (100, 32, 7)


@pytest.mark.slow
@pytest.mark.parametrize("band", ["visible", "infrared"])
def test_matlab_gives_every_box_of_the_halmstad_reference(band):
    order = ["clip", "frame", "label"]
    reference = pd.read_parquet(shared(f"halmstad/reference/{band}.parquet")).sort_values(
        [*order, "x"]
    )
    table = (
        printed_labels(shared(f"halmstad/{band}")).dropna(subset="label").sort_values([*order, "x"])
    )
    assert table[order].values.tolist() == reference[order].values.tolist()
    np.testing.assert_allclose(table[XYWH], reference[XYWH], atol=0.002)


def test_mot_as_a_spreadsheet_saves_it(tmp_path):
    gt = shutil.copytree(EXPORTS["mot"], tmp_path / "yard") / "gt/gt.txt"
    gt.write_text("Yard, June\n\n" + gt.read_text().replace(",", ";").replace(".", ","))
    assert_is_yard(placed(gt), "mot")
