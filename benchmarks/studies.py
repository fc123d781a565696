"""Vary params on the Halmstad videos, as `dvc exp` runs, and put the results side by side."""

import argparse
import json
import subprocess
from pathlib import Path
from typing import Any, NamedTuple

from halmstad import place_options, prepare

from dronesift.common.errors import exit_on_error
from dronesift.evaluation.evaluate import Evaluation
from dronesift.report.summary import summary_page


class Run(NamedTuple):
    key: str
    changes: dict[str, Any]  # to detectors.<key>, or with a leading slash, to the top level

    def overrides(self) -> dict[str, Any]:
        return {
            name[1:] if name.startswith("/") else f"detectors.{self.key}.{name}": value
            for name, value in self.changes.items()
        }


INPUTS = "single_frame", "multi_frame", "spatiotemporal"
SHORT = {"train.steps": 1200}
BRIEF = {"train.steps": 7000, "classifier.steps": 2500, "classifier.samples": 40_000}
# PSNR needs no detector.
GATE_ONLY = {"train.steps": 1, "/predict.every": 300, "model.predictor.size": [80, 64]}
STUDIES: dict[str, tuple[str, dict[str, Run]]] = {  # a set of halmstad.py, and the runs on it
    "tracks": (
        "visible",
        {f"{key} with tracks": Run(key, {"search.tracks": True}) for key in (*INPUTS, "cudm")},
    ),
    "spacing": (
        "infrared",
        {f"spacing {n}": Run("cudm", GATE_ONLY | {"model.predictor.spacing": n}) for n in (1, 4)},
    ),
    "steps": (
        "infrared",
        {
            f"{n} steps": Run("cudm", GATE_ONLY | {"train.predictor.steps": n})
            for n in (1000, 3000, 5000)
        },
    ),
    "split": (
        "scenes",
        {
            f"by {by}": Run("single_frame", SHORT | {"/split.by": by})
            for by in ("frame", "clip", "scene")
        },
    ),
    "ablation": (
        "visible",
        {
            "no tracks": Run("sift", {"search.tracks": False}),
            "no gate": Run("sift", {"search.gate": False}),
            "neither": Run("sift", {"search.tracks": False, "search.gate": False}),
            "plain torch": Run("sift", {"search.int8": False}),
            "no classifier": Run("sift", {"classifier": None}),
        },
    ),
    "motion": (
        "visible",
        {
            "motion": Run("sift", {"train.steps": 7000, "classifier": None}),
            "no motion": Run("sift", {"train.steps": 7000, "classifier": None, "model.taps": []}),
        },
    ),
    "new-scene": ("new-scene", {"sift": Run("sift", BRIEF)}),
    "gates": (
        "quadrants",
        {
            "sift": Run("sift", {"train.pretrained": True}),
            "sift, no gate": Run("sift", {"train.pretrained": True, "search.gate": False}),
            "cudm": Run("cudm", {}),
        },
    ),
}


def run_study(project: Path, runs: dict[str, Run]) -> dict[str, Any]:
    """Each run's `Evaluation.details`. The project's params are left as they were."""

    def call(*command: str) -> None:
        subprocess.run(command, cwd=project, check=True)

    call("git", "add", ".")
    call("git", "commit", "--quiet", "--allow-empty", "--message", "Before a study")
    details = {}
    for name, run in runs.items():
        options = [f"-S++{param}={json.dumps(value)}" for param, value in run.overrides().items()]
        try:
            call("dvc", "exp", "run", f"evaluate@{run.key}", *options)
        finally:
            call("git", "checkout", "--quiet", "params.yaml")
        details[name] = Evaluation.load(project / "data/evaluation" / run.key).details
    return details


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, parents=[place_options()])
    parser.add_argument("study", choices=STUDIES)
    options = parser.parse_args()
    name, runs = STUDIES[options.study]
    print(summary_page(run_study(prepare(name, options.source, options.out), runs)))


if __name__ == "__main__":
    with exit_on_error():
        main()
