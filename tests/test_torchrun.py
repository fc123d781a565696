"""Two processes on the CPU. Run as a script, this file is also what each of them does."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest
import torch
from helpers import build_detector, model_of
from projects import digests, environment, set_params, shell, tiny_project

from dronesift.flow.settings import FlowSettings
from dronesift.models.settings import TrainSettings
from dronesift.training import distributed, loop
from dronesift.training.checkpoints import Checkpoint
from dronesift.training.footage import Footage
from dronesift.training.sampling import DetectorBatches

pytestmark = pytest.mark.slow


def two_processes():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    options = f"--nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}"
    return {"DRONESIFT_TORCHRUN": options, "GLOO_SOCKET_IFNAME": "lo"}


def first_gradients(frames, folder, accumulate):
    torch.manual_seed(0)
    model = model_of(width=0.125, window=3)
    detector = build_detector(model, 2).eval()
    detector.train = lambda mode=True: detector  # BatchNorm's statistics are each process's own
    train = TrainSettings(steps=1, batch=7, crop=64, accumulate=accumulate)
    footage = Footage(pd.read_parquet(folder / "labels.parquet"), frames)
    objective = loop.Objective(detector, None)
    objective.forward = lambda batch: detector.losses(*batch, "bce")  # in float32
    batches = DetectorBatches(footage, model, train, FlowSettings())
    history = loop.fit(
        objective, batches, Checkpoint(folder / f"{distributed.world_size()}.pt"), "train"
    )
    return history.losses, torch.cat([p.grad.flatten() for p in detector.parameters()])


def test_two_processes_give_the_gradients_of_one(prepared, tmp_path, monkeypatch):
    frames, _, labels = prepared
    labels.to_parquet(tmp_path / "labels.parquet")
    # With cores to spare, so that each has a loader, which must not be a fork of it.
    shell(f'python "{__file__}" "{frames}"', tmp_path, DRONESIFT_WORKERS=4, **two_processes())
    monkeypatch.setattr(loop, "MAX_GRADIENT_NORM", 1e9)
    alone = first_gradients(frames, tmp_path, accumulate=1)
    assert alone[1].abs().max() > 0.01
    for rank in "01":
        torch.testing.assert_close(torch.load(tmp_path / f"rank{rank}"), alone, rtol=0, atol=1e-4)


def test_they_resume_after_a_kill_and_write_once(footage, tmp_path):
    project = tiny_project(tmp_path / "project", footage, "cudm")
    set_params(project, {"detectors.cudm.train.steps": 30, "detectors.cudm.train.batch": 4})
    shell("dvc repro train", project, **two_processes())
    unbroken = digests(project, "data/weights/cudm*", "plots/training/cudm*")
    assert len(unbroken) == 2

    settings = environment(DRONESIFT_CHECKPOINT_S=0, **two_processes())
    run = subprocess.Popen([sys.executable, "stages/train.py", "cudm"], cwd=project, env=settings)
    while not any(project.glob(".checkpoints/*/*/detector.pt")):
        assert run.poll() is None
        time.sleep(0.002)
    for process in [*psutil.Process(run.pid).children(recursive=True), run]:
        os.kill(process.pid, signal.SIGKILL)
    run.wait()
    output = shell("dvc repro --force --single-item train", project, **two_processes())
    (step,) = re.findall(r"train: resuming at step (\d+) of 30", output)
    assert 0 < int(step) < 30
    assert digests(project, "data/weights/cudm*", "plots/training/cudm*") == unbroken
    assert not any(project.glob(".checkpoints/*"))


if __name__ == "__main__":
    loop.MAX_GRADIENT_NORM = 1e9  # clipping would hide a wrong scale
    with distributed.process_group():
        assert distributed.world_size() == 2
        os.fork = None
        torch.save(
            first_gradients(Path(sys.argv[1]), Path(), accumulate=2), f"rank{os.environ['RANK']}"
        )
