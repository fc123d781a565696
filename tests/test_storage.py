"""A project stores only the frames that its models read, and keeps one copy of them."""

import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import CHECKOUT, model_of
from projects import TINY, assert_cache_is_intact, set_params, shell, stages_run, tiny_project

from dronesift.dataset.extraction import extract_frames
from dronesift.dataset.flow_shards import extract_flow
from dronesift.dataset.index import open_shards
from dronesift.dataset.selection import Reach, select_frames
from dronesift.flow.settings import FlowSettings
from dronesift.models.settings import TrainSettings
from dronesift.project.layout import init_project
from dronesift.training.footage import Footage
from dronesift.training.sampling import DetectorBatches
from dronesift.video.info import VideoInfo


@pytest.mark.parametrize(
    ("reach", "fps", "frames"),
    [
        (Reach((-8, -2, 0, 2, 8)), 30, [0, 1, 3, 9, 42, 48, 50, 52, 58]),
        (Reach((-2, 0, 2), step_s=1 / 30), 60, [0, 1, 5, 46, 50, 54]),
        (Reach(earlier=(4, 2)), 5, [1, 46, 48, 50]),
    ],
)
def test_the_frames_round_two_labels(reach, fps, frames):
    video = VideoInfo(9, 9, (np.arange(100) / fps).tolist(), 100, [], [])
    assert reach.at_the_rate_of([video]).frames(video, [1, 50]).tolist() == frames


@pytest.mark.parametrize(
    "model", [model_of(backbone="sift", taps=(2, 8)), model_of(window=3, input="flow")]
)
def test_training_sees_the_same_from_a_few_frames_as_from_all(model, footage, prepared, tmp_path):
    frames, flow, labels = prepared
    labels, reach = labels[labels["frame"] % 10 == 3], Reach(tuple(model.offsets))
    split = labels[["clip", "frame"]].drop_duplicates().assign(split="train")
    selection = select_frames(info := frames.with_name("info"), split, [reach])
    extract_frames(footage, info, selection, tmp_path / "frames")
    extract_flow(tmp_path / "frames", tmp_path / "flow", FlowSettings())
    (shard,) = open_shards(tmp_path / "frames", ["synthetic_000"]).values()
    assert shard.frames <= 17  # of 48
    with pytest.raises(IndexError):
        shard.read([7])

    def batch(*folders, reach=reach, **changes):
        train = TrainSettings(steps=1, batch=16, crop=64, **changes)
        footage = Footage(labels, *folders, reach=reach)
        return DetectorBatches(footage, model, train, FlowSettings()).batch(0).pictures

    few = tmp_path / "frames", tmp_path / "flow"
    assert batch(*few).equal(batch(frames, flow, reach=None))
    if model.input == "frames":  # another camera's frame rate asks for frames that are not kept
        changes = {"camera_share": 1, "clutter_share": 1}
        assert batch(*few, **changes).equal(batch(frames, flow, **changes))


@pytest.mark.parametrize(("split", "frames"), [("val", [8, 10, 12]), ("test", [10])])
def test_a_test_frame_is_stored_without_its_window(split, frames, prepared):
    labelled = pd.DataFrame({"clip": ["synthetic_000"], "frame": 10, "split": split})
    selection = select_frames(prepared[0].with_name("info"), labelled, [Reach((-2, 0, 2))])
    assert selection["frame"].tolist() == frames


@pytest.mark.slow
def test_shards_are_linked_and_neither_a_clip_nor_a_model_disturbs_the_others(footage, tmp_path):
    raw = shutil.copytree(footage, tmp_path / "raw")
    for file in raw.glob("*.csv"):
        pd.read_csv(file).query("frame % 10 == 3").to_csv(file, index=False)
    for file in raw.glob("synthetic_004.*"):
        file.rename(tmp_path / file.name)
    project = tiny_project(tmp_path / "site", raw, "spatiotemporal")

    def files():
        return {path.name: path.stat().st_ino for path in project.glob("data/frames/*.npz")}

    shell("dvc repro frames", project)
    assert {path.stat().st_nlink for path in project.glob("data/frames/*.npz")} == {2}
    # A copy would be linked again afterwards, so look while the stage runs.
    with (project / "stages/frames.py").open("a") as stage:
        stage.write("    print([p.stat().st_nlink for p in Path().glob('data/frames/*.npz')])\n")
    before = files()
    for file in tmp_path.glob("synthetic_004.*"):
        file.rename(raw / file.name)
    said = shell("dvc repro", project)
    counts = said.split("frame shards computed: 1\n")[1].splitlines()[0]
    assert sorted(counts.strip("[]").split(", ")) == list("12222")
    assert before.items() < files().items()

    set_params(project, {"detectors.cudm": TINY["cudm"]})
    run = stages_run(shell("dvc repro", project))
    assert "frames" in run and not any(stage.endswith("@spatiotemporal") for stage in run)
    assert_cache_is_intact(project)


@pytest.mark.slow
def test_the_cache_is_linked_unless_labels_may_be_in_it(footage, tmp_path):
    init_project(tmp_path / "apart", footage, "cpu")
    init_project(tmp_path / "team", shutil.copytree(footage, tmp_path / "team/data/raw"), "cpu")
    assert "hardlink" in (tmp_path / "apart/.dvc/config").read_text()
    assert "link" not in (tmp_path / "team/.dvc/config").read_text()
    assert "PYTHONPATH" in (CHECKOUT / "dvc.yaml").read_text()
    assert "PYTHONPATH" not in (tmp_path / "team/dvc.yaml").read_text()
