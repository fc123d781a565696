"""Choose a model's thresholds on validation, then score it."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from dronesift.boxes import XYWH
from dronesift.common.errors import warn
from dronesift.common.files import digest
from dronesift.common.settings import TARGET, Thresholds, ThresholdSettings
from dronesift.evaluation.detection import Scorer, best_f1_score
from dronesift.evaluation.workload import calibrate_gate, workload

FALLBACK_SCORE = 0.25
DIGITS = 4


@dataclass(frozen=True)
class Evaluation:
    thresholds: Thresholds
    metrics: dict[str, Any]  # val and test: the headline figures
    details: dict[str, Any]  # val, test and both pooled: by class, by size, intervals
    pr_curve: pd.DataFrame  # on test
    timeline: pd.DataFrame


def evaluate(
    detections: pd.DataFrame,
    timeline: pd.DataFrame,
    labels: pd.DataFrame,
    normal_losses: dict[str, list[float]],
    settings: ThresholdSettings,
) -> Evaluation:
    """`labels` has `split` and `content` columns. `normal_losses` is empty unless it is CUDM."""
    labelled = {split: labels[labels["split"] == split] for split in ("val", "test")} | {
        "unseen": labels
    }
    # A gate sees every frame, so it is judged on every labelled one. Detections may be on fewer.
    searched = timeline.loc[timeline["searched"], ["clip", "frame"]]
    sets = {name: rows.merge(searched) for name, rows in labelled.items()}
    gate = None
    if normal_losses:
        gate, timeline = calibrate_gate(timeline, labelled["val"], normal_losses, settings.gate)
        # What the detector would have found in a skipped frame is lost: a drone there is a miss.
        detections = detections.merge(timeline.loc[timeline["open"], ["clip", "frame"]])
        timeline["searched_share"] = timeline["open"].astype(float)
    scorers = {name: Scorer(detections, rows) for name, rows in sets.items()}

    score = (
        settings.score
        if settings.score is not None
        else best_f1_score(scorers["val"].strict[TARGET])
    )
    if score is None:
        warn(f"no {TARGET} was found on validation, so the score threshold is {FALLBACK_SCORE}")
        score = FALLBACK_SCORE

    metrics, details = {}, {}
    for name, scorer in scorers.items():
        metrics[name] = scorer.headline(score)
        if "searched_share" in timeline:
            metrics[name] |= workload(timeline, labelled[name])
        details[name] = metrics[name] | {
            "clips": sets[name]["clip"].nunique(),
            "frames": len(sets[name].drop_duplicates(["clip", "frame"])),
            "intervals": scorer.intervals(),
            "by_class": scorer.by_class(score),
            "by_size": scorer.by_size(),
        }
    thresholds = Thresholds(score=score, gate=gate)
    headline = {"val": metrics["val"], "test": metrics["test"], "test_set": set_id(sets["test"])}
    details["thresholds"] = thresholds.model_dump()
    return Evaluation(
        thresholds, _rounded(headline), _rounded(details), scorers["test"].pr_curve(), timeline
    )


def set_id(labels: pd.DataFrame) -> str:
    """Changes with the scored pictures and their labels, and not with clip names or row order."""
    columns = ["content", "frame", "label", *XYWH, "ignore"]
    rows = (
        labels[columns]
        .sort_values(columns)
        .to_csv(index=False, float_format="%.2f", lineterminator="\n")
    )
    return f"set-{digest(rows)[:10]}"  # the prefix keeps it from ever reading as a number


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_rounded(item) for item in value]
    return round(value, DIGITS) if isinstance(value, float) else value
