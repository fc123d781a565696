import av
import halmstad
import numpy as np
import pandas as pd
import papers
import pytest
import quadrants
import studies
from helpers import label_table
from projects import environment, set_params, shell, tiny_project

from dronesift.common.errors import DronesiftError
from dronesift.project.layout import preset_params
from dronesift.project.params import read_params
from dronesift.video.frame import Frame
from dronesift.video.pixels import Yuv420Pixels
from dronesift.video.reader import ClipReader


@pytest.mark.slow
def test_halmstad_is_fetched_at_its_revision_and_cut_to_the_listed_clips(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", environment()["PATH"])
    revision = shell(
        """git init -q upstream; cd upstream; mkdir -p Data/Video_V
        for file in A.mp4 A_LABELS.mat B.mp4; do echo pinned > Data/Video_V/$file; done
        git add .; git commit -qm first; git rev-parse HEAD
        echo later > Data/Video_V/A.mp4; git commit -qam second""",
        tmp_path,
    ).strip()
    url = (tmp_path / "upstream").as_uri()
    source = halmstad.download("visible", tmp_path / "out/download", url, revision)
    halmstad.gather([source], pd.DataFrame({"clip": ["A"]}), tmp_path / "clips")
    assert sorted(path.name for path in (tmp_path / "clips").iterdir()) == [
        "A.mp4",
        "A_LABELS.mat",
        "clips.csv",
    ]
    assert (tmp_path / "clips/A.mp4").read_text() == "pinned\n"
    with pytest.raises(DronesiftError, match=r"lacks B_LABELS\.mat"):
        halmstad.gather([source], pd.DataFrame({"clip": ["B"]}), tmp_path / "clips")


def test_the_new_scene_is_all_of_the_test_split_and_nowhere_else():
    catalogue = halmstad.catalogue_of("new-scene")
    assert (catalogue["split"] == "test").equals(catalogue["scene"] == "overcast")
    assert (catalogue["split"] == "test").sum() == 13


def test_a_quadrant_has_whole_boxes_or_is_empty_or_unlabelled():
    labels = label_table([("a", n, "drone", x, 10, 20, 20) for n, x in enumerate((100, 310, 400))])
    view = quadrants.view_labels(labels, 320, 0)
    assert view["frame"].tolist() == [0, 2]
    assert view["x"].fillna(-1).tolist() == [-1, 80]


def test_a_quadrant_holds_the_very_pixels_of_its_source(tmp_path):
    picture = np.random.default_rng(0).integers(0, 256, (768, 640), np.uint8)
    quadrants.write_view(tmp_path / "se.mp4", [picture], 320, 256)
    (frame,) = ClipReader(tmp_path / "se.mp4")
    whole = Frame(0, 0, Yuv420Pixels(av.VideoFrame.from_ndarray(picture, "yuv420p")))
    assert np.array_equal(frame.rgb(), whole.rgb((320, 256, 320, 256)))


@pytest.mark.parametrize("study", studies.STUDIES)
def test_each_study_is_a_change_of_params_alone(study, tmp_path):
    for run in studies.STUDIES[study][1].values():
        (tmp_path / "params.yaml").write_text(preset_params("cpu", None))
        set_params(tmp_path, run.overrides())
        assert run.key in read_params(tmp_path / "params.yaml").detectors


@pytest.mark.slow
def test_cudms_studies_run_as_dvc_experiments(footage, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", environment()["PATH"])
    project = tiny_project(tmp_path, footage, "cudm")
    params = (project / "params.yaml").read_text()
    runs = {
        "spacing": studies.Run("cudm", {"model.predictor.spacing": 3}),
        "steps": studies.Run("cudm", {"train.predictor.steps": 8}),
    }
    details = studies.run_study(project, runs)
    assert len({figures["unseen"]["psnr_empty"] for figures in details.values()}) == 2
    assert len(shell("dvc exp list --name-only", project).split()) >= 2
    assert (project / "params.yaml").read_text() == params


def test_the_papers_systems_are_params_alone(tmp_path):
    (tmp_path / "params.yaml").write_text(preset_params("cpu", None))
    halmstad.set_params(tmp_path, {"detectors": papers.detectors()})
    models = [d.model for d in read_params(tmp_path / "params.yaml").detectors.values()]
    assert len({model.method for model in models}) == 18
