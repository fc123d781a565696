"""One offline page that puts a project's models side by side."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from dronesift.boxes import XYWH
from dronesift.dataset.shards import Shard
from dronesift.evaluation.evaluate import Evaluation
from dronesift.evaluation.mistakes import FALSE_BOX
from dronesift.report.chart import line_chart, log_axis, share_axis
from dronesift.report.drawing import encoded, panel
from dronesift.report.html import render
from dronesift.report.summary import MEANINGS, sections


def comparison_page(
    evaluations: Mapping[str, Evaluation],
    headline: Sequence[str],
    labels: pd.DataFrame,
    frames: Mapping[str, Shard],
) -> str:
    alarms = {key: evaluation.alarm_curve for key, evaluation in evaluations.items()}
    charts = [
        line_chart(
            "Drone boxes on test, at IoU 0.5",
            share_axis("recall", "Recall"),
            share_axis("precision", "Precision"),
            {key: evaluation.pr_curve for key, evaluation in evaluations.items()},
        ),
        line_chart(
            "Alarms on validation and test, as the threshold moves. A ring marks the chosen one.",
            log_axis("false_alarms_per_hour", "False alarms an hour", alarms),
            share_axis("flights_detected", "Flights found"),
            alarms,
        ),
    ]
    galleries = {
        key: [_example(row, labels, frames) for row in evaluation.mistakes.to_dict("records")]
        for key, evaluation in evaluations.items()
    }
    details = {key: evaluation.details for key, evaluation in evaluations.items()}
    return render(
        "models.html",
        headline=headline,
        meanings=MEANINGS,
        sections=sections(details),
        charts=charts,
        galleries=galleries,
    )


def _example(
    mistake: dict[str, Any], labels: pd.DataFrame, frames: Mapping[str, Shard]
) -> dict[str, Any]:
    clip, frame = mistake["clip"], mistake["frame"]
    picture = panel(
        frames[clip].read([frame])[0],
        labels[(labels["clip"] == clip) & (labels["frame"] == frame)],
        "",
        pd.DataFrame([mistake]) if mistake["kind"] == FALSE_BOX else None,
        focus=[mistake[name] for name in XYWH],
    )
    return mistake | {"jpeg": base64.b64encode(encoded(picture, quality=85)).decode()}
