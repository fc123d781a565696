"""Exports, as Datumaro reads them. It is what CVAT imports with."""

import json
import re
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from helpers import CHECKOUT, FORMATS, cli, plain_video

from dronesift.boxes import XYWH

DATUMARO = CHECKOUT / ".venv/datumaro/bin/python"
READ = """
import json, sys, datumaro
data = datumaro.Dataset.import_from(sys.argv[1], sys.argv[2])
names = data.categories()[datumaro.AnnotationType.label]
print(json.dumps([
    [item.id, names[box.label].name, *map(float, box.get_bbox())]
    for item in data for box in item.annotations if not box.attributes.get("outside")
]))
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("to", "path", "name", "first"),
    [
        ("coco", ".", "coco_instances", 0),
        ("cvat", "yard.xml", "cvat", 0),
        ("mot", "yard", "mot_seq", 1),
    ],
)
def test_datumaro_reads_every_box(to, path, name, first, tmp_path):
    if not DATUMARO.exists():
        pytest.skip("needs Datumaro, which `make test` installs")
    cli("labels", FORMATS / "cvat_images/yard", "--to", to, "--out", tmp_path)
    if to == "coco":  # it wants the folders of the original data set
        (tmp_path / "images/default").mkdir(parents=True)
        (tmp_path / "annotations").mkdir()
        (tmp_path / "yard.json").rename(tmp_path / "annotations/instances_default.json")
    said = subprocess.check_output(
        [DATUMARO, "-c", READ, tmp_path / path, name], env={"HOME": tmp_path}
    )
    rows = sorted([int(re.sub(r"\D", "", item)) - first, *box] for item, *box in json.loads(said))
    expected = sorted(
        pd.read_csv(FORMATS / "expected.csv")[["frame", "label", *XYWH]].values.tolist()
    )
    assert [row[:2] for row in rows] == [row[:2] for row in expected]
    assert np.array([row[2:] for row in rows]) == pytest.approx(
        np.array([row[2:] for row in expected]), abs=0.01
    )


@pytest.mark.parametrize(("video", "last"), [(False, ("12", "1")), (True, ("11", "0"))])
def test_a_cvat_track_is_closed_unless_the_video_ends(video, last, tmp_path):
    options = ["--video", plain_video(tmp_path / "yard.mp4")] if video else []
    cli("labels", FORMATS / "cvat_images/yard", "--to", "cvat", "--out", tmp_path / "out", *options)
    tracks = ElementTree.parse(tmp_path / "out/yard.xml").findall("track")
    assert {(track[-1].get("frame"), track[-1].get("outside")) for track in tracks} == {
        ("10", "1"),
        last,
    }
