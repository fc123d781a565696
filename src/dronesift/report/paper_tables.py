"""A project's results in the columns of the two papers' tables."""

from collections.abc import Mapping
from statistics import mean
from typing import Any

from dronesift.common.settings import ModelSettings
from dronesift.report.summary import Table, cell

YOLOV5_SIZES = {
    (0.25, 0.33): "n",
    (0.5, 0.33): "s",
    (0.75, 0.67): "m",
    (1, 1): "l",
    (1.25, 1.33): "x",
}
NAMES = {
    "yolov3": "YOLOv3", "yolov4": "YOLOv4", "yolov5": "YOLOv5", "faster_rcnn": "Faster R-CNN",
    "ssd": "SSD",
}  # fmt: skip
PER_CLASS = {"recall": "R", "precision": "P", "f1": "F1", "ap": "AP"}


def method_name(model: ModelSettings) -> str:
    name, size = NAMES.get(model.backbone, model.backbone), (model.width, model.depth)
    if model.backbone == "yolov5" and size in YOLOV5_SIZES:
        name += YOLOV5_SIZES[size]
    elif model.backbone != "ssd" and size != (1, 1):
        name += f" (width {model.width:g}, depth {model.depth:g})"
    parts = {
        "CUDM gate": model.predictor,
        "multiple frames": model.window > 1,
        "flow": model.input == "flow",
    }
    return " + ".join([name, *(part for part, present in parts.items() if present)])


def paper_tables(
    models: Mapping[str, ModelSettings], figures: Mapping[str, Any], fps: Mapping[str, float]
) -> dict[str, Table]:
    """`figures` has one split of each model's `Evaluation.details`."""
    motion, overall, by_class = {}, {}, {}
    for key, of_model in figures.items():
        method = method_name(models[key])
        scores = [cell(of_model[name]) for name in ("precision", "recall", "f1", "ap")]
        motion[key] = [method, *scores, f"{fps[key]:.1f}"]
        classes = {name: c for name, c in of_model["by_class"].items() if c["boxes"]}
        sent = of_model["frames"] * (1 - (of_model.get("workload_reduction") or 0))
        means = [mean(c[name] for c in classes.values()) if classes else None for name in PER_CLASS]
        overall[key] = [method, cell(of_model["map"]), f"{sent:.0f}", *map(cell, means[:3])]
        by_class[key] = [cell(c[name]) for c in classes.values() for name in PER_CLASS]
    return {
        "Spatiotemporal paper, table 1": Table(
            "Model", ["Method", "P", "R", "F1", "AP", "FPS"], motion
        ),
        "CUDM paper, table 1": Table(
            "Model",
            ["Method", "mAP", "Amount of data", "Average R", "Average P", "Average F1"],
            overall,
        ),
        "CUDM paper, table 2": Table(
            "Model",
            [f"{name} {short}" for name in classes for short in PER_CLASS.values()],
            by_class,
        ),
    }
