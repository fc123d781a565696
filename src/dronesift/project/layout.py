"""Lay out a project from the one copy of the pipeline: the checkout's, which the wheel carries."""

import io
import os
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from dronesift.common.errors import DronesiftError
from dronesift.common.files import write_text
from dronesift.common.fingerprint import PACKAGE
from dronesift.dataset.discovery import find_clips
from dronesift.project.params import OUTPUTS, SAMPLE, DetectorSettings, Params, overlaps_outputs
from dronesift.project.stage import PIN, installed_pin

PRESETS = Path(__file__).parent / "presets"
LINKED = "hardlink,copy"  # DVC leaves the files of a folder as copies unless hardlink is first
SCRATCH = (
    "/.venv/", "/.checkpoints/", "/dvc_plots/", "/dronesift-contact-sheet.jpg", "__pycache__/",
    "*.partial",
)  # fmt: skip


def init_project(
    folder: Path,
    data: Path | None,
    preset: str,
    models: Sequence[str] = (),
    pretrained: bool = False,
) -> None:
    """Never overwrites a file, and never copies or changes the footage."""
    files = pipeline_files() | {
        "params.yaml": preset_params(
            preset, _data_path(folder, data) if data else None, models, pretrained
        ),
        ".dvcignore": (_template() / ".dvcignore").read_text(),
    }
    if taken := [
        name for name in [*files, "splits.csv", SAMPLE, *OUTPUTS] if (folder / name).exists()
    ]:
        raise DronesiftError(
            f"{folder / taken[0]}: already there. Choose an empty folder, or run `dronesift "
            "upgrade` in a project."
        )
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / ".git").exists():
        _run(["git", "init", "--quiet"], folder)
    if not (folder / ".dvc").exists():
        _run([sys.executable, "-m", "dvc", "init", "--quiet"], folder)
        # Footage can be sensitive, so a project reports nothing about itself unless asked to.
        _run([sys.executable, "-m", "dvc", "config", "core.analytics", "false"], folder)
        # Hard links would make labels that are `dvc add`ed read-only, so not with footage inside.
        if data and not data.resolve().is_relative_to(folder.resolve()):
            _run([sys.executable, "-m", "dvc", "config", "cache.type", LINKED], folder)
    for name, text in files.items():
        write_text(folder / name, text)
    _keep_out_of_git(folder)


def upgrade_project(folder: Path) -> list[str]:
    """Bring the pipeline up to the installed dronesift. Returns the files that changed."""
    if not (folder / PIN).exists():
        raise DronesiftError(
            f"{folder}: has no {PIN}, so `dronesift init` did not make it. Give a project's folder."
        )
    changed = {
        name: text for name, text in pipeline_files().items()
        if not (folder / name).exists() or (folder / name).read_text(encoding="utf-8") != text
    }  # fmt: skip
    at_risk = [name for name in changed if name != str(PIN)]
    if at_risk and (unsaved := _run(["git", "status", "--porcelain", "--", *at_risk], folder)):
        raise DronesiftError(
            f"{folder / unsaved.splitlines()[0][3:]}: has changes that upgrading would overwrite. "
            "Commit them first."
        )
    for name, text in changed.items():
        write_text(folder / name, text)
    return [*changed, *[".gitignore"] * _keep_out_of_git(folder)]


def cached_outputs() -> Iterator[str]:
    """The pipeline's outputs that are not for git, as patterns for .gitignore."""
    for entry in YAML(typ="safe").load(_template() / "dvc.yaml")["stages"].values():
        stage = entry.get("do", entry)
        for output in chain(*(stage.get(kind, ()) for kind in ("outs", "metrics", "plots"))):
            ((path, options),) = (output if isinstance(output, dict) else {output: {}}).items()
            if options.get("cache", True):
                yield "/" + path.replace("${key}", "*")


def _keep_out_of_git(folder: Path) -> bool:
    """Returns whether .gitignore lacked any line.

    DVC takes its own lines back when a run fails or is stopped, and `git add .` would then commit
    frames of the footage.
    """
    wanted = [line.encode() for line in (*SCRATCH, *cached_outputs())]
    with (folder / ".gitignore").open("a+b") as file:
        file.seek(0)
        there = file.read().splitlines()
        if lacking := [line for line in wanted if line not in there]:
            file.write(b"\n" * bool(there) + b"\n".join(lacking) + b"\n")
    return bool(lacking)


def pipeline_files() -> dict[str, str]:
    template = _template()
    stages = [
        path
        for pattern in ("*.py", "plots/*")
        for path in sorted(template.glob(f"stages/{pattern}"))
    ]
    pipeline = (template / "dvc.yaml").read_text(encoding="utf-8")
    return {
        "dvc.yaml": re.sub(r"# PYTHONPATH .*\n|PYTHONPATH=src ", "", pipeline).replace(
            "- src/dronesift\n", f"- {PIN}\n"
        ),
        **{
            path.relative_to(template).as_posix(): path.read_text(encoding="utf-8")
            for path in stages
        },
        str(PIN): installed_pin(),
    }


def _template() -> Path:
    packaged = PACKAGE / "project" / "template"
    return packaged if packaged.is_dir() else PACKAGE.parents[1]


def _data_path(folder: Path, data: Path) -> str:
    """Relative inside the project, so that clones work; absolute outside, as `dvc exp` needs."""
    folder, data = folder.resolve(), data.resolve()
    if data.is_file():
        raise DronesiftError(f"{data}: is a file. Give the folder that holds the videos.")
    find_clips(data)
    if overlaps_outputs(folder, data):
        raise DronesiftError(
            f"{data}: the pipeline would write there. Keep the footage elsewhere, such as data/raw."
        )
    return (data.relative_to(folder) if data.is_relative_to(folder) else data).as_posix()


def preset_detectors(preset: str) -> dict[str, DetectorSettings]:
    return Params.model_validate(YAML(typ="safe").load(preset_params(preset, None))).detectors


def preset_params(
    preset: str, data: str | None, models: Sequence[str] = (), pretrained: bool = False
) -> str:
    """With only the given models, if any are given."""
    yaml = YAML()
    yaml.width = 4096  # never fold a long path
    yaml.representer.add_representer(
        type(None), lambda dumper, _: dumper.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    params: dict[str, Any] = yaml.load(_template() / "params.yaml")
    if preset != "sample":
        params.update(yaml.load(PRESETS / f"{preset}.yaml"))
    detectors = params["detectors"]
    if pretrained:
        tunable = [key for key in detectors if "pretrained" in detectors[key]["train"]]
        if not tunable:
            raise DronesiftError(
                f"--pretrained: no model of the {preset} preset can. Use --preset cpu."
            )
        for key in tunable:
            detectors[key]["train"]["pretrained"] = True
            detectors[key].pop("classifier", None)
        models = [*models, *tunable]
    if unknown := [key for key in models if key not in detectors]:
        raise DronesiftError(
            f"--models: the {preset} preset has no {unknown[0]!r}. "
            f"Choose from {', '.join(detectors)}."
        )
    for key in [key for key in detectors if models and key not in models]:
        del detectors[key]
    if data:
        params["data"]["path"], params["sample"] = data, {}
    yaml.dump(params, text := io.StringIO())
    return text.getvalue()


def _run(command: list[str], folder: Path) -> str:
    environment = os.environ | {"DVC_NO_ANALYTICS": "1"}
    done = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise DronesiftError(f"{folder}: `{' '.join(command)}` failed: {done.stderr.strip()}")
    return done.stdout
