"""What users stored with release 0.1.0 (commit 92c8f30), which made every file of the fixture."""

import json
import re
import tarfile

import numpy as np
import pandas as pd
import pytest
from helpers import CHECKOUT, cli
from projects import digests, shell, stages_run

from dronesift.archive import scan
from dronesift.dataset.index import open_shards, shard_info
from dronesift.evaluation.evaluate import Evaluation
from dronesift.inference.stream import Stream
from dronesift.models.card import load_model
from dronesift.project.params import read_params
from dronesift.training.films import stabilised
from dronesift.video.reader import ClipReader


@pytest.fixture
def stored(tmp_path):
    with tarfile.open(CHECKOUT / "tests/data/release-0.1.0.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def test_its_shipped_model_finds_what_it_found(stored):
    before = pd.read_csv(stored / "found/events.csv").nlargest(1, "duration_s").iloc[0]
    events = scan(stored / "footage", stored / "again", model=stored / "shipped.safetensors").events
    (event,) = events.itertuples()
    assert event.start_s <= before["start_s"] + 0.2 and event.end_s >= before["end_s"] - 0.3


@pytest.mark.parametrize(("key", "tracks", "delay"), [("sift", True, 14), ("cudm", False, 0)])
def test_its_models_run_with_their_own_settings(key, tracks, delay, stored):
    model = load_model(stored / f"site/models/{key}.safetensors")
    assert (model.card.search.tracks, Stream(model).delay) == (tracks, delay)
    results = list(Stream(model).run(ClipReader(stored / "site/data/raw/synthetic_000.mp4")))
    assert [result.frame for result in results] == list(range(30))
    # As when they were released. Both have trained for only a few steps.
    assert any(result.detections for result in results) == (key == "cudm")
    assert (
        ("psnr" in results[0].measures) == hasattr(model.card.thresholds, "gate") == (key == "cudm")
    )
    model.save(stored / "saved")
    assert load_model(stored / "saved").card == model.card


def test_its_scan_folder_opens_and_takes_a_new_scan(stored):
    assert "gate," in cli("labels", stored / "found/detections.parquet").stdout
    columns = list(pd.read_csv(stored / "found/events.csv"))
    done = scan(stored / "footage", stored / "found")
    assert done.complete and len(done.events) == 1
    assert list(pd.read_csv(stored / "found/events.csv"))[: len(columns)] == columns


def test_its_shards_params_and_evaluations_open(stored):
    site = stored / "site"
    shard = open_shards(site / "data/frames", ["synthetic_001"])["synthetic_001"]
    frames = [frame.rgb() for frame in ClipReader(site / "data/raw/synthetic_001.mp4")]
    assert np.array_equal(shard.read(range(30)), frames) and shard_info(shard).frames == 30
    assert np.array_equal(stabilised(shard, np.arange(3), (0, 0, 48, 32)), frames[:3])
    assert read_params(site / "params.yaml").detectors["sift"].search.delay_s == 0.2
    assert Evaluation.load(site / "data/evaluation/cudm").score == 0.001


@pytest.mark.slow
def test_its_project_upgrades_and_runs(stored):
    site = stored / "site"
    kept = digests(site, "params.yaml", "splits.csv", "data/raw/*")
    shell("git init -q; git add .; git commit -qm first; dronesift upgrade; dvc repro", site)
    assert digests(site, "params.yaml", "splits.csv", "data/raw/*") == kept
    assert "flights" in json.loads((site / "metrics/sift.json").read_text())["test"]
    assert stages_run(shell("dronesift upgrade; dvc repro", site)) == set()


@pytest.mark.slow
def test_the_python_in_its_manual_runs_unchanged(stored):
    examples = re.findall(r"```python\n(.*?)```", (stored / "scan.md").read_text(), re.DOTALL)
    on_a_flight = examples[1].replace("[np.zeros((480, 640, 3), np.uint8)] * 30", "FLIGHT")
    start = (
        "from pathlib import Path; from dronesift.video.reader import ClipReader\n"
        "FOOTAGE, FLIGHT = 'footage', "
        "[f.rgb().transpose(1, 2, 0) for f in ClipReader(Path('footage/gate.mp4'))]"
    )
    (stored / "example.py").write_text("\n".join([start, *examples, on_a_flight]))
    said = shell("python example.py", stored)
    assert (
        "gate.mp4" in said
        and len(re.findall(r"^[\d.]+ \['\w+'\] \[0\.\d+\] \[\[", said, re.M)) > 30
    )
