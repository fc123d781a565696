"""A project's results in the columns of the two papers' tables."""

from collections.abc import Mapping
from statistics import mean
from typing import Any

from dronesift.models.settings import ModelSettings
from dronesift.report.summary import Table, cell

PER_CLASS = {"recall": "R", "precision": "P", "f1": "F1", "ap": "AP"}


def paper_tables(
    models: Mapping[str, ModelSettings], figures: Mapping[str, Any], fps: Mapping[str, float]
) -> dict[str, Table]:
    """`figures` has one split of each model's `Evaluation.details`."""
    motion, overall, by_class = {}, {}, {}
    for key, of_model in figures.items():
        method = models[key].method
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
