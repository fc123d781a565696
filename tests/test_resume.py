import os
import re
import shutil
import signal
import subprocess
import time

import pytest
from projects import assert_cache_is_intact, digests, environment, set_params, shell, tiny_project

from dronesift.dataset.shards import Shard
from dronesift.simulation.sample import write_sample
from dronesift.simulation.settings import SampleSettings

pytestmark = pytest.mark.slow
OUTPUTS = ("data/**/*", "models/*", "metrics/*", "plots/**/*", "splits.csv")


@pytest.fixture(scope="module")
def slow_footage(tmp_path_factory):
    """Big enough that a stage can be caught in the middle."""
    write_sample(
        folder := tmp_path_factory.mktemp("slow"),
        SampleSettings(clips=5, frames=48, size=(320, 192)),
    )
    return folder


def killed(project, stage, when):
    """SIGKILL DVC and its stage as soon as `when()` holds. Returns what they had printed."""
    log = project.parent / "killed.log"
    with log.open("w") as output:
        settings = environment(DRONESIFT_CHECKPOINT_S=0)
        run = subprocess.Popen(
            ["dvc", "repro", stage],
            cwd=project,
            env=settings,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    while not when():
        assert run.poll() is None, f"{stage} ended before it could be killed:\n{log.read_text()}"
        time.sleep(0.002)
    os.killpg(run.pid, signal.SIGKILL)
    assert run.wait() == -signal.SIGKILL
    return log.read_text()


def midway(folder, finished):
    return lambda: (
        len(list(folder.glob("*.npz"))) >= finished and any(folder.glob(".*.npz.*.partial"))
    )


def computed(kind, output):
    return int(re.search(rf"{kind} shards computed: (\d+)", output)[1])


def test_killing_each_long_stage_changes_no_result(slow_footage, tmp_path):
    unbroken, broken = (
        tiny_project(tmp_path / name, slow_footage, "spatiotemporal") for name in "ab"
    )
    for project in (unbroken, broken):
        set_params(project, {"detectors.spatiotemporal.train.steps": 25})
    shell("dvc repro", unbroken)

    killed(broken, "frames", midway(broken / "data/frames", 2))
    assert computed("frame", killed(broken, "flow", midway(broken / "data/flow", 2))) <= 3
    assert (
        computed(
            "flow",
            killed(broken, "train", lambda: any(broken.glob(".checkpoints/*/*/detector.pt"))),
        )
        <= 3
    )
    log = tmp_path / "killed.log"
    resumed = killed(
        broken, "predict", lambda: "stages/predict.py" in log.read_text() and not time.sleep(2)
    )
    assert 0 < int(re.search(r"resuming at step (\d+) of 25", resumed)[1]) < 25
    shell("dvc repro", broken)

    assert digests(broken, *OUTPUTS) == digests(unbroken, *OUTPUTS)
    assert not any(broken.glob(".checkpoints/*/*"))
    assert_cache_is_intact(broken)


@pytest.mark.parametrize("cache_type", ["copy", "hardlink", "symlink"])
def test_a_full_disk_or_a_kill_leaves_whole_shards_and_an_intact_cache(
    cache_type, slow_footage, tmp_path
):
    raw = shutil.copytree(
        slow_footage, tmp_path / "raw", ignore=shutil.ignore_patterns("synthetic_00[34].*")
    )
    project = tiny_project(tmp_path / "project", raw, "cudm")
    shell(f"dvc config cache.type {cache_type}; dvc repro frames", project)
    shutil.copytree(slow_footage, raw, dirs_exist_ok=True)
    frames = project / "data/frames"

    # A limit on file size fails a write as a full disk does.
    shell("dvc repro selection", project)
    full = shell("ulimit -f 100; python stages/frames.py", project, succeeds=False)
    assert re.fullmatch(r"error: .*File too large: 'data/frames/\w+\.npz'\n", full)
    assert len(list(frames.iterdir())) == 4
    killed(project, "frames", midway(frames, 4))
    for shard in map(Shard, frames.glob("*.npz")):
        assert len(shard.read(range(48))) == 48
    assert_cache_is_intact(project)

    assert computed("frame", shell("dvc repro frames", project)) <= 1
    assert len(list(frames.iterdir())) == 6
    assert_cache_is_intact(project)
