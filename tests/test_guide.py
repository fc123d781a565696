"""Runs the commands of docs/guide.md, against a real S3 server on loopback and a plain folder."""

import json
import re
import shutil
from pathlib import Path

import boto3
import pytest
from helpers import CHECKOUT
from moto.server import ThreadedMotoServer
from projects import digests, shell, shrink, stages_run

pytestmark = pytest.mark.slow


@pytest.fixture
def s3():
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    endpoint = "http://{}:{}".format(*server.get_host_and_port())
    boto3.client("s3", endpoint_url=endpoint).create_bucket(Bucket="team")
    yield endpoint
    server.stop()


def test_the_guide_from_top_to_bottom(footage, s3, tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```", (CHECKOUT / "docs/guide.md").read_text(), re.DOTALL)
    first, clone = tmp_path / "site", tmp_path / "else where/clone"
    variables = {
        "FOOTAGE": shutil.copytree(
            footage, tmp_path / "footage", ignore=shutil.ignore_patterns("synthetic_004.*")
        ),
        "NEW_CLIP": footage / "synthetic_004",
        "SHARED_FOLDER": tmp_path / "remote",
        "SHARED_CACHE": tmp_path / "cache",
        "BUCKET": "team",
        "S3_ENDPOINT": s3,
        "CLONE": clone,
    }
    here = [tmp_path]

    def run(expected):
        assert expected in blocks[0]
        output = shell(blocks.pop(0) + "echo; pwd", here[0], **variables)
        here[0] = Path(output.splitlines()[-1])
        return output

    assert "No problem found" in run("dronesift check")
    run("dronesift init")
    shrink(first, "spatiotemporal")
    assert "frame shards computed: 4" in run("dvc repro")
    assert not re.search(r"\.(mp4|npz|png|jpg|safetensors)", shell("git ls-files", first))
    run("dvc push")

    assert stages_run(run("git clone")) == set()
    shell("git clone -q site second; cd second; dvc pull --remote team", tmp_path)
    assert stages_run(shell("dvc repro", tmp_path / "second")) == set()
    outputs = ("data/*/*", "models/*", "metrics/*")
    assert (
        digests(clone, *outputs)
        == digests(tmp_path / "second", *outputs)
        == digests(first, *outputs)
    )

    added = run("NEW_CLIP")
    assert "frame shards computed: 1" in added and "flow shards computed: 1" in added
    assert set((first / "splits.csv").read_text().splitlines()) < set(
        (clone / "splits.csv").read_text().splitlines()
    )

    run("dvc cache dir")
    assert (clone / "models/spatiotemporal.safetensors").stat().st_nlink > 1
    swept = run("dvc exp run")
    assert stages_run(swept) == {"fingerprint", "evaluate@spatiotemporal", "report"}
    assert "score-0.4" in shell("dvc exp list", clone)
    assert stages_run(run("dronesift upgrade")) == set()
    assert not blocks

    # A label fix in a test clip recomputes no pixels, and shows as another test set.
    (tested,) = re.findall(r"(\w+),test", (clone / "splits.csv").read_text())
    fixed = shell(
        f"dvc unprotect data/raw/{tested}.csv; sed -i.bak 's/^0,.*/0,bird,1,1,5,5/' "
        f"data/raw/{tested}.csv; dvc repro",
        clone,
    )
    assert "clips read: 0" in fixed and not {"frames", "flow"} & stages_run(fixed)
    assert (
        "test_set"
        in json.loads(shell("dvc metrics diff --json", clone))["metrics/spatiotemporal.json"]
    )
