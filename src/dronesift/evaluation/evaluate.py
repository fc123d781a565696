"""Choose a model's thresholds on validation, then score it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from dronesift.boxes import XYWH
from dronesift.classes import TARGET
from dronesift.common.errors import warn
from dronesift.common.files import digest, write_json, write_parquet
from dronesift.evaluation.detection import Scorer, best_f1_score
from dronesift.evaluation.events import EventScorer
from dronesift.evaluation.mistakes import worst_mistakes
from dronesift.evaluation.replay import FRAME
from dronesift.evaluation.workload import workload
from dronesift.models.card import ModelCard
from dronesift.models.families import family_of
from dronesift.models.thresholds import Thresholds, ThresholdSettings

FALLBACK_SCORE = 0.25
DIGITS = 4
ALARM_SCORES = np.arange(1, 10) / 10
TABLES = "pr_curve", "alarm_curve", "mistakes", "timeline"


@dataclass(frozen=True)
class Evaluation:
    score: float  # the threshold of boxes, for precision, recall and pictures
    metrics: dict[str, Any]  # val and test: the headline figures
    details: dict[str, Any]  # val, test and both pooled: by class, by size, intervals
    pr_curve: pd.DataFrame  # on test
    alarm_curve: pd.DataFrame  # pooled: the event metrics at ALARM_SCORES, and at the chosen one
    mistakes: pd.DataFrame  # pooled
    timeline: pd.DataFrame

    def save(self, folder: Path) -> None:
        figures = {"metrics": self.metrics, "details": self.details}
        write_json(folder / "figures.json", figures | {"thresholds": {"score": self.score}})
        for name in TABLES:
            write_parquet(folder / f"{name}.parquet", getattr(self, name))

    @classmethod
    def load(cls, folder: Path) -> Self:
        figures = json.loads((folder / "figures.json").read_bytes())
        tables = {name: pd.read_parquet(folder / f"{name}.parquet") for name in TABLES}
        return cls(figures.pop("thresholds")["score"], **figures, **tables)


def evaluate(
    detections: pd.DataFrame,
    timeline: pd.DataFrame,
    labels: pd.DataFrame,
    settings: ThresholdSettings,
    card: ModelCard,
    usual_score: float | None = None,
) -> tuple[Thresholds, Evaluation]:
    """`labels` has `split` and `content` columns. `usual_score` is from before fine-tuning."""
    labelled = {split: labels[labels["split"] == split] for split in ("val", "test")}
    labelled["unseen"] = labels
    # A gate sees every frame, so it is judged on every labelled one. Boxes are scored on fewer.
    sets = {
        name: rows.merge(timeline.loc[timeline["scored"], FRAME]) for name, rows in labelled.items()
    }
    limits = {}
    if gate := card.model.part("calibration"):
        limits, timeline = gate.calibrate(timeline, labelled["val"], card, settings)
        # What the detector would have found in a skipped frame is lost: a drone there is a miss.
        detections = detections.merge(timeline.loc[timeline["open"], FRAME])
        timeline["searched_share"] = timeline["open"].astype(float)
    delay_s = card.delay_s(timeline.groupby("clip")["time_s"].diff().median())
    scorers = {name: Scorer(detections, rows) for name, rows in sets.items()}
    score = _best_score(scorers["val"]) if settings.score is None else settings.score

    alarms = {
        name: EventScorer(detections, timeline, rows, delay_s, card.search.events)
        for name, rows in labelled.items()
    }
    event_score = settings.score
    if event_score is None:
        event_score = alarms["val"].threshold_for(settings.false_alarms_per_hour, usual_score)

    metrics, details = {}, {}
    for name, scorer in scorers.items():
        metrics[name] = scorer.headline(score) | alarms[name].at(event_score)
        if "gate_gflop" in timeline:
            metrics[name] |= workload(timeline, labelled[name])
        details[name] = metrics[name] | {
            "clips": sets[name]["clip"].nunique(),
            "frames": len(sets[name].drop_duplicates(["clip", "frame"])),
            "event_threshold": event_score,
            "intervals": scorer.intervals(),
            "by_class": scorer.by_class(score),
            "by_size": scorer.by_size(),
        }
    headline = {"val": metrics["val"], "test": metrics["test"], "test_set": set_id(sets["test"])}
    return family_of(card.model).thresholds(score=event_score, **limits), Evaluation(
        score,
        _rounded(headline),
        _rounded(details),
        scorers["test"].pr_curve(),
        pd.DataFrame(
            {"score": each, "chosen": each == event_score} | alarms["unseen"].at(each)
            for each in sorted({*ALARM_SCORES.tolist(), event_score})
        ),
        worst_mistakes(scorers["unseen"], score, timeline),
        timeline,
    )


def _best_score(validation: Scorer) -> float:
    if (score := best_f1_score(validation.strict[TARGET])) is not None:
        return score
    warn(f"no {TARGET} was found on validation, so the score threshold is {FALLBACK_SCORE}")
    return FALLBACK_SCORE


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
