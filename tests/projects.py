"""Real DVC projects, with models small enough to train in a second."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from helpers import CHECKOUT
from ruamel.yaml import YAML

from dronesift.project.layout import init_project

MODEL = {"backbone": "yolov5", "width": 0.125, "depth": 0.33, "input": "frames", "window": 1}
TRAIN = {"steps": 4, "batch": 2, "crop": 64, "learning_rate": 0.004}
PREDICTOR = {"channels": 2, "size": [48, 32], "residual": True}
TINY = {
    "sift": {
        "model": {
            "backbone": "sift",
            "width": 1.0,
            "depth": 1.0,
            "input": "frames",
            "taps": [2, 8],
        },
        "train": TRAIN
        | {"pretrained": True, "paste_share": 0.5, "scale_jitter": 0.1, "clutter_share": 0.5}
        | {"rendered_share": 0.5, "camera_share": 0.5, "mined_share": 0.5},
        "classifier": {"steps": 4, "batch": 8, "samples": 40},
        "search": {"sweep_s": 1},
        "thresholds": {"score": None},
    },
    "spatiotemporal": {
        "model": MODEL | {"input": "flow", "window": 3},
        "train": TRAIN,
        "search": {},
        "thresholds": {"score": None},
    },
    "cudm": {
        "model": MODEL | {"backbone": "yolov4", "depth": 0.1, "predictor": PREDICTOR},
        "train": TRAIN | {"predictor": {"steps": 4, "batch": 2}},
        "search": {},
        "thresholds": {"score": None},
    },
}


def environment(**extra):
    return (
        os.environ
        | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        | {k: str(v) for k, v in extra.items()}
    )


def shell(command, folder, succeeds=True, **extra):
    done = subprocess.run(
        ["bash", "-ec", command],
        cwd=folder,
        env=environment(**extra),
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        check=False,
    )
    assert (done.returncode == 0) == succeeds, done.stdout
    return done.stdout


def stages_run(output):
    return set(re.findall(r"Running stage '(.+)'", output))


def set_params(project, changes):
    yaml = YAML(typ="safe")
    params = yaml.load(project / "params.yaml")
    for path, value in changes.items():
        *parents, key = path.split(".")
        section = params
        for parent in parents:
            section = section[parent]
        section[key] = value
    yaml.representer.ignore_aliases = lambda _: True
    yaml.dump(params, project / "params.yaml")


def shrink(project, *keys):
    set_params(project, {"detectors": {key: TINY[key] for key in keys}, "predict.every": 4})


def tiny_project(folder, data, *keys):
    init_project(folder, data, "cpu")
    shrink(folder, *keys)
    return folder


def digests(folder, *patterns):
    files = (path for pattern in patterns for path in folder.glob(pattern) if path.is_file())
    return {
        str(path.relative_to(folder)): hashlib.md5(path.read_bytes()).hexdigest() for path in files
    }


def assert_cache_is_intact(project):
    """DVC names each cached file by its digest."""
    cached = digests(project / ".dvc/cache/files/md5", "*/*")
    assert cached
    assert all(
        name.replace("/", "").removesuffix(".dir") == digest for name, digest in cached.items()
    )


def copy_of_checkout(folder):
    folder.mkdir()
    for name in ("src", "stages", "packaging"):
        shutil.copytree(CHECKOUT / name, folder / name, ignore=shutil.ignore_patterns("*.pyc"))
    for name in (
        "dvc.yaml",
        "params.yaml",
        "pyproject.toml",
        "README.md",
        "LICENSE",
        ".dvcignore",
        ".gitignore",
    ):
        shutil.copy(CHECKOUT / name, folder)
    return folder
