"""Every system in the two papers' tables, small enough for two cores, on the infrared clips."""

import argparse
from typing import Any

from halmstad import place_options, prepare, reproduce

from dronesift.cli.tables import tables
from dronesift.common.errors import exit_on_error
from dronesift.evaluation.evaluate import Evaluation
from dronesift.project.layout import preset_detectors
from dronesift.report.summary import summary_page

TRAIN = {"steps": 1200, "batch": 16, "crop": 96, "learning_rate": 0.002}
TRAIN_SLOWLY = {"steps": 600, "batch": 8, "learning_rate": 0.0005}
WHOLE_FRAMES = {"steps": 600, "batch": 4, "crop": None}
INPUTS: dict[str, dict[str, Any]] = {
    "": {},
    "_frames": {"window": 9},
    "_flow": {"window": 9, "input": "flow"},
}
# The YOLOv5s have half their width, and the older YOLOs an eighth of their width and depth.
YOLOS: dict[str, dict[str, Any]] = {
    "yolov3": {"backbone": "yolov3", "width": 0.125, "depth": 0.12},
    "yolov4": {"backbone": "yolov4", "width": 0.125, "depth": 0.12},
    "yolov5s": {"width": 0.25, "depth": 0.33},
}
SIZES = {"n": (0.125, 0.33), "m": (0.375, 0.67), "l": (0.5, 1), "x": (0.625, 1.33)}
RESNET_18 = {"width": 0.25, "depth": 0.33}


def entry(model: dict[str, Any], **train: Any) -> dict[str, Any]:
    """Of `detectors` in params.yaml."""
    train = TRAIN | {"weight_decay": 0.05, "decay": "cosine"} | train
    return {"model": {"input": "frames"} | model, "train": train, "search": {}, "thresholds": {}}


def detectors() -> dict[str, Any]:
    cudm = preset_detectors("cpu")["cudm"].model_dump(mode="json", exclude_unset=True)
    cudm["train"]["steps"] = TRAIN["steps"]
    d0 = {"backbone": "efficientdet", "width": 1, "depth": 1, "resize": [320, 256]}
    ssd = {"backbone": "ssd", "resize": [300, 300]}
    return {
        **{
            name + suffix: entry(model | inputs)
            for name, model in YOLOS.items()
            for suffix, inputs in INPUTS.items()
        },
        **{f"yolov5{size}": entry({"width": w, "depth": d}) for size, (w, d) in SIZES.items()},
        "cudm": cudm,
        "faster_rcnn": entry({"backbone": "faster_rcnn"} | RESNET_18, **TRAIN_SLOWLY),
        "cascade_rcnn": entry({"backbone": "cascade_rcnn"} | RESNET_18, **TRAIN_SLOWLY),
        "efficientdet": entry(d0, **WHOLE_FRAMES),
        "ssd": entry(ssd, **WHOLE_FRAMES, learning_rate=0.0002),
    }


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__, parents=[place_options()]).parse_args()
    systems = detectors()
    project = prepare("infrared", options.source, options.out, "papers", {"detectors": systems})
    reproduce(project)
    evaluations = {key: Evaluation.load(project / "data/evaluation" / key) for key in systems}
    print(summary_page({key: evaluation.details for key, evaluation in evaluations.items()}))
    tables(project, "test", seconds=3)


if __name__ == "__main__":
    with exit_on_error():
        main()
