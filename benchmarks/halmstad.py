"""Train and score every model on the Halmstad drone videos, in a project of their own.

The data is by F. Svanström, C. Englund and F. Alonso-Fernandez, "A Dataset for Multi-Sensor Drone
Detection" (CC0). splits/ lists the clips that the benchmark uses, and fixes their split.
"""

import argparse
import resource
import shutil
import subprocess
import time
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from quadrants import build_quadrants
from ruamel.yaml import YAML

from dronesift.common.errors import DronesiftError, exit_on_error
from dronesift.common.files import replacing, write_text
from dronesift.common.tables import csv_text
from dronesift.evaluation.evaluate import Evaluation
from dronesift.project.layout import init_project, preset_params, upgrade_project
from dronesift.project.params import read_params
from dronesift.report.summary import summary_page

UPSTREAM = "https://github.com/DroneDetectionThesis/Drone-detection-dataset"
REVISION = "442d0c6750708cc221636f7a1fd31cbd8cb0aeb8"
FOLDERS = {"visible": "Data/Video_V", "infrared": "Data/Video_IR", "more-infrared": "Data/Video_IR"}
SETS = {
    "visible": ["visible"],
    "infrared": ["infrared"],
    "both": ["visible", "infrared"],
    "all": ["visible", "infrared", "more-infrared"],  # what the shipped model is trained on
    "new-scene": ["visible"],  # the test split is one scene, which training never sees
    "quadrants": ["visible"],
    "scenes": ["visible"],  # the clips whose scene is known, left for params.yaml to split
}
VISIBLE_WEIGHT = 4  # in "all", where infrared clips outnumber visible ones
NEW_SCENE = "overcast"
SPLITS = Path(__file__).parent / "splits"


class ClipFiles(NamedTuple):
    video: Path
    labels: Path


def download(band: str, out: Path, url: str = UPSTREAM, revision: str = REVISION) -> Path:
    if not out.exists():
        unfinished = out.with_suffix(".partial")
        shutil.rmtree(unfinished, ignore_errors=True)
        out.parent.mkdir(parents=True, exist_ok=True)
        command = ["dvc", "get", url, FOLDERS[band], "--rev", revision, "--out", str(unfinished)]
        if subprocess.run(command, check=False).returncode:
            raise DronesiftError(
                f"{url}: could not be fetched. With a local copy, give HALMSTAD=path."
            )
        unfinished.rename(out)
    return out


def catalogue_of(name: str) -> pd.DataFrame:
    """Which clips a set has, and their splits."""
    catalogue = pd.concat(
        [pd.read_csv(SPLITS / f"{band}.csv") for band in SETS[name]], ignore_index=True
    )
    if name == "all":
        visible = catalogue["clip"].isin(pd.read_csv(SPLITS / "visible.csv")["clip"])
        catalogue["train_weight"] = visible.map({True: VISIBLE_WEIGHT, False: 1})
    if name == "new-scene":
        others = catalogue["split"].replace("test", "val")
        catalogue["split"] = others.mask(catalogue["scene"] == NEW_SCENE, "test")
    return catalogue.dropna(subset="scene").drop(columns="split") if name == "scenes" else catalogue


def files_of(clips: Iterable[str], *sources: Path) -> dict[str, ClipFiles]:
    """By clip, from anywhere under the sources."""
    found = {path.name: path for source in sources for path in source.rglob("*")}
    names = {clip: (f"{clip}.mp4", f"{clip}_LABELS.mat") for clip in clips}
    if missing := [name for name in chain(*names.values()) if name not in found]:
        raise DronesiftError(
            f"{sources[0]}: lacks {missing[0]} and {len(missing) - 1} more. Give a whole copy of "
            "the data."
        )
    return {clip: ClipFiles(found[video], found[labels]) for clip, (video, labels) in names.items()}


def gather(sources: list[Path], catalogue: pd.DataFrame, out: Path) -> None:
    for file in chain(*files_of(catalogue["clip"], *sources).values()):
        with replacing(out / file.name) as copy:
            shutil.copyfile(file, copy)
    write_text(out / "clips.csv", csv_text(catalogue))


def prepare(
    name: str,
    source: Path | None,
    out: Path,
    folder: str = "",
    params: dict[str, Any] | None = None,
) -> Path:
    """Returns the set's project, ready to run. `params` replaces sections of the preset."""
    sources = (
        [source.expanduser()]
        if source
        else [download(band, out / f"upstream-{Path(FOLDERS[band]).name}") for band in SETS[name]]
    )
    data, project = out / f"{name}-clips", out / (folder or name)
    if name == "quadrants":
        gather(sources, catalogue_of("visible"), out / "visible-clips")
        build_quadrants(out / "visible-clips", data)
    else:
        gather(sources, catalogue_of(name), data)
    if (project / "dvc.yaml").exists():
        upgrade_project(project)
    else:
        init_project(project, data, "cpu")
    set_params(project, params or {})
    return project


def set_params(project: Path, sections: dict[str, Any]) -> None:
    yaml = YAML()
    yaml.representer.ignore_aliases = lambda _: True
    params = yaml.load(project / "params.yaml")
    params.update(sections)
    yaml.dump(params, project / "params.yaml")


def reproduce(project: Path, *targets: str) -> None:
    if subprocess.run(["dvc", "repro", *targets], cwd=project, check=False).returncode:
        raise DronesiftError(
            f"{project}: a stage failed, as it says above. Run this again to resume."
        )


def shipped_recipe() -> dict[str, Any]:
    """The preset's `sift`, for longer."""
    sift = YAML(typ="safe").load(preset_params("cpu", None))["detectors"]["sift"]
    sift["train"]["steps"] = 30_000
    sift["classifier"] |= {"steps": 24_000, "samples": 200_000}
    return sift


def place_options() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("--source", type=Path, help="a local copy, instead of a download")
    parser.add_argument("--out", type=Path, default=Path("halmstad"))
    return parser


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, parents=[place_options()])
    parser.add_argument("set", choices=SETS)
    parser.add_argument("--only", nargs="+", metavar="KEY", help="these models, instead of all")
    options = parser.parse_args()
    params = {"detectors": {"sift": shipped_recipe()}} if options.set == "all" else {}
    project = prepare(options.set, options.source, options.out, params=params)

    started = time.monotonic()
    reproduce(project, *(f"evaluate@{key}" for key in options.only or ()))
    keys = options.only or read_params(project / "params.yaml").detectors
    evaluations = project / "data/evaluation"
    print(summary_page({key: Evaluation.load(evaluations / key).details for key in keys}))
    shard_bytes = sum(path.stat().st_size for path in project.glob("data/*/*.npz"))
    peak_kb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(
        f"{(time.monotonic() - started) / 60:.1f} min, {shard_bytes / 1e9:.2f} GB of shards, "
        f"{peak_kb / 1e6:.2f} GB in the largest process"
    )


if __name__ == "__main__":
    with exit_on_error():
        main()
