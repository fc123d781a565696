"""A real Ray cluster of two nodes, on loopback."""

import re
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace

import psutil
import pytest
from projects import digests, environment, shell, tiny_project

from dronesift.archive.results import OUTPUTS
from dronesift.common.cluster import keeping_to_this_machine
from dronesift.common.files import write_text
from dronesift.common.parallel import cpu_quotas
from dronesift.models.card import load_model
from dronesift.models.weights import save_classifier
from dronesift.simulation.sample import write_sample
from dronesift.simulation.settings import SampleSettings

pytestmark = pytest.mark.slow
START = """
import sys
from ray.cluster_utils import Cluster

cluster = Cluster()
for _ in range(2):
    cluster.add_node(num_cpus=1, include_dashboard=False, object_store_memory=10**8)
print("address", cluster.address, flush=True)
sys.stdin.read()
cluster.shutdown()
"""


@pytest.fixture
def cluster():
    """Its address, and the process that all of it descends from."""
    with keeping_to_this_machine():
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, "-c", START], **pipes) as owner:
            address = next(line.split()[1] for line in owner.stdout if line.startswith("address"))
            assert address.startswith("127.0.0.1:")
            yield address, psutil.Process(owner.pid)


def test_jobs_that_take_a_gpu_share_their_processes(tmp_path):
    script = """
import os, ray
from dronesift.common.cluster import map_on_cluster
start = ray.init
ray.init = lambda *address, **options: start(*address, num_cpus=1, num_gpus=1, **options)
print(set(map_on_cluster(lambda _: (os.getpid(), *ray.get_gpu_ids()), range(4), "local", 0.25)))
"""
    with keeping_to_this_machine():
        (tmp_path / "jobs.py").write_text(script)
        said = shell("unset CUDA_VISIBLE_DEVICES; python jobs.py", tmp_path)
    assert re.search(r"^\{\(\d+, '?0'?\)\}$", said, re.MULTILINE)


def with_a_worker_killed(command, folder, unfinished, owner, **settings):
    """Kills the first worker that is caught writing. Returns the nodes that did any work."""
    run = subprocess.Popen(command, shell=True, cwd=folder, env=environment(**settings))
    nodes, killed = set(), False
    while run.poll() is None:
        for scratch in folder.glob(unfinished):
            pid = int(scratch.name.split(".")[-2])
            with suppress(psutil.NoSuchProcess):  # a killed worker's file outlasts it
                if owner in (parents := (worker := psutil.Process(pid)).parents()):
                    nodes.add(parents[0].pid)
                    if not killed:
                        worker.kill()
                        killed = True
        time.sleep(0.003)
    assert killed and run.returncode == 0
    return nodes


def test_shards_and_detections_equal_the_local_ones(cluster, tmp_path):
    address, owner = cluster
    write_sample(tmp_path / "raw", SampleSettings(clips=6, frames=64, size=(320, 192)))
    local = tiny_project(tmp_path / "local", tmp_path / "raw", "sift")
    stages = "python stages/frames.py; python stages/flow.py"
    shell(
        "; ".join(f"python stages/{s}.py" for s in ("clips", "labels", "split", "selection")), local
    )
    shell(stages, local)
    shipped = load_model()
    replace(shipped, classifier={}).save(local / "data/weights/sift.safetensors")
    save_classifier(local / "data/classifiers/sift.safetensors", shipped.classifier)
    spread = shutil.copytree(local, tmp_path / "spread", ignore=shutil.ignore_patterns("*.npz"))
    predict, scan = ("python stages/predict.py sift", "dronesift scan ../raw --out scan")
    shell(f"{predict}; {scan}", local)

    nodes = with_a_worker_killed(
        f"set -e; {stages}; {predict}",
        spread,
        "data/frames/.*.npz.*",
        owner,
        DRONESIFT_CLUSTER=address,
    )
    nodes |= with_a_worker_killed(
        f"{scan} --cluster {address}", spread, "scan/.scan/.*.parquet.*", owner
    )
    assert len(nodes) == 2
    results = "data/*/*", "scan/pictures/*", *(f"scan/{name}" for name in OUTPUTS)
    assert digests(spread, *results) == digests(local, *results)
    assert len((local / "scan/events.csv").read_text().splitlines()) > 3


def test_a_local_cluster_starts_and_stops_by_itself(footage, tmp_path):
    shell(
        f'dronesift scan "{footage}" --out a; dronesift scan "{footage}" --out b --cluster local',
        tmp_path,
    )
    assert digests(tmp_path / "a", *OUTPUTS) == digests(tmp_path / "b", *OUTPUTS)


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"a/b/cpu.max": "max 100000", "a/cpu.max": "150000 100000"}, [2]),
        ({"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"}, [3]),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, []),
    ],
)
def test_a_containers_quota_is_found(files, cores, tmp_path):
    for name, text in (files | {"own": "0::/a/b"}).items():
        write_text(tmp_path / name, f"{text}\n")
    assert list(cpu_quotas(tmp_path, tmp_path / "own")) == cores
