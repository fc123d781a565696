"""Train and score every model on the Halmstad drone videos, in a project of their own.

The data is by F. Svanström, C. Englund and F. Alonso-Fernandez, "A Dataset for Multi-Sensor Drone
Detection" (CC0). splits/ lists the clips that the benchmark uses, and fixes their split.
"""

import argparse
import csv
import resource
import shutil
import subprocess
import time
from pathlib import Path

from dronesift.common.errors import DronesiftError, exit_on_error
from dronesift.common.files import replacing
from dronesift.project.layout import init_project, upgrade_project

UPSTREAM = "https://github.com/DroneDetectionThesis/Drone-detection-dataset"
REVISION = "442d0c6750708cc221636f7a1fd31cbd8cb0aeb8"
FOLDERS = {"visible": "Data/Video_V", "infrared": "Data/Video_IR"}
SPLITS = Path(__file__).parent / "splits"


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


def gather(source: Path, catalogue: Path, out: Path) -> None:
    """Copy the catalogue's clips from anywhere under `source`."""
    found = {path.name: path for path in source.rglob("*")}
    clips = [row["clip"] for row in csv.DictReader(catalogue.read_text().splitlines())]
    names = [clip + ending for clip in clips for ending in (".mp4", "_LABELS.mat")]
    if missing := [name for name in names if name not in found]:
        raise DronesiftError(
            f"{source}: lacks {missing[0]} and {len(missing) - 1} more. Give a whole copy of the "
            "data."
        )
    for name, original in [*((name, found[name]) for name in names), ("clips.csv", catalogue)]:
        with replacing(out / name) as copy:
            shutil.copyfile(original, copy)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("band", choices=FOLDERS)
    parser.add_argument("--source", type=Path, help="a local copy, instead of a download")
    parser.add_argument("--out", type=Path, default=Path("halmstad"))
    options = parser.parse_args()
    source = options.source or download(options.band, options.out / f"upstream-{options.band}")
    data, project = options.out / f"{options.band}-clips", options.out / options.band
    gather(source.expanduser(), SPLITS / f"{options.band}.csv", data)
    if (project / "dvc.yaml").exists():
        upgrade_project(project)
    else:
        init_project(project, data, "cpu")

    started = time.monotonic()
    if subprocess.run(["dvc", "repro"], cwd=project, check=False).returncode:
        raise DronesiftError(
            f"{project}: a stage failed, as it says above. Run this again to resume."
        )
    print((project / "metrics/summary.md").read_text())
    shard_bytes = sum(path.stat().st_size for path in project.glob("data/*/*.npz"))
    peak_kb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(
        f"{(time.monotonic() - started) / 60:.1f} min, {shard_bytes / 1e9:.2f} GB of shards, "
        f"{peak_kb / 1e6:.2f} GB in the largest process"
    )


if __name__ == "__main__":
    with exit_on_error():
        main()
