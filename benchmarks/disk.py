"""The disk that a `sift`-only project takes when a tenth of the frames are labelled.

The peer is another commit of dronesift, on the same clips. Training is cut to a few steps.
"""

import argparse
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from cameras import labels_of
from halmstad import catalogue_of, files_of, set_params
from ruamel.yaml import YAML

from dronesift.boxes import XYWH
from dronesift.common.files import write_text
from dronesift.common.tables import csv_text
from dronesift.report.summary import Table

CHECKOUT = Path(__file__).parents[1]
CLIPS_A_SPLIT = 4
LABELLED: dict[str, Callable[[pd.Series], pd.Series]] = {
    "every tenth frame": lambda frames: frames % 10 == 0,
    "a tenth in a row": lambda frames: frames < frames.max() / 10,
}


def write_footage(source: Path, labelled: Callable[[pd.Series], pd.Series], out: Path) -> None:
    catalogue = catalogue_of("visible").dropna(subset="scene").groupby("split").head(CLIPS_A_SPLIT)
    write_text(out / "clips.csv", csv_text(catalogue))
    for clip, files in files_of(catalogue["clip"], source).items():
        shutil.copy(files.video, out)
        labels = labels_of({clip: files.labels})
        kept = labels[labelled(labels["frame"])]
        write_text(out / f"{clip}.csv", csv_text(kept[["frame", "label", *XYWH]]))


def reproduce_with(checkout: Path, footage: Path, project: Path) -> None:
    variables = os.environ | {"PYTHONPATH": str(checkout / "src")}
    dronesift = Path(sys.executable).with_name("dronesift")
    subprocess.run([dronesift, "init", project, "--data", footage], env=variables, check=True)
    sift = YAML(typ="safe").load(project / "params.yaml")["detectors"]["sift"]
    sift["train"]["steps"] = 20
    sift.get("classifier", {}).update(steps=20, samples=200)
    set_params(project, {"detectors": {"sift": sift}})
    if footage.is_relative_to(project):
        subprocess.run(["dvc", "add", footage], cwd=project, check=True)
    subprocess.run(["dvc", "repro"], cwd=project, env=variables, check=True)


def megabytes(folder: Path) -> float:
    """Linked files count once."""
    stats = (path.lstat() for path in folder.rglob("*"))
    return sum({stat.st_ino: stat.st_size for stat in stats}.values()) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="a copy of the Halmstad videos and labels")
    parser.add_argument("--against", default="92c8f30", help="the peer's commit")
    options, rows = parser.parse_args(), {}
    with TemporaryDirectory() as peer:
        files = subprocess.check_output(["git", "archive", options.against], cwd=CHECKOUT)
        subprocess.run(["tar", "-x", "-C", peer], input=files, check=True)
        for name, place in product(LABELLED, ("outside", "inside")):
            sizes = []
            for checkout in CHECKOUT, Path(peer):
                with TemporaryDirectory() as scratch:
                    project = Path(scratch, "project")
                    footage = project / "data/raw" if place == "inside" else Path(scratch, "raw")
                    write_footage(options.source, LABELLED[name], footage)
                    reproduce_with(checkout, footage, project)
                    video = megabytes(footage)
                    sizes.append(megabytes(project))
            cells = [f"{size:.0f}" for size in (video, *sizes)]
            rows[f"{name}, footage {place}"] = [*cells, f"{sizes[0] / sizes[1]:.2f}"]
    headings = ["Footage (MB)", "Project (MB)", f"With {options.against}", "Ratio"]
    print(Table("Labelled", headings, rows).markdown())


if __name__ == "__main__":
    main()
