"""One offline page that puts a project's models side by side."""

import base64
from collections.abc import Mapping
from typing import Any

import pandas as pd

from dronesift.boxes import XYWH
from dronesift.dataset.shards import Shard
from dronesift.evaluation.evaluate import Evaluation
from dronesift.report.chart import line_chart
from dronesift.report.drawing import encoded, panel
from dronesift.report.html import render
from dronesift.report.summary import sections


def comparison_page(
    evaluations: Mapping[str, Evaluation], labels: pd.DataFrame, frames: Mapping[str, Shard]
) -> str:
    charts = [
        line_chart(
            "Drones on test, at IoU 0.5",
            {"recall": "Recall", "precision": "Precision"},
            {key: evaluation.pr_curve for key, evaluation in evaluations.items()},
        ),
        line_chart(
            "Alarms on unseen clips, as the score threshold moves",
            {
                "false_alarms_per_hour": "False alarms an hour",
                "first_alarm_s": "Seconds to the first alarm",
            },
            {key: evaluation.alarm_curve for key, evaluation in evaluations.items()},
        ),
    ]
    galleries = {
        key: [_example(row, labels, frames) for row in evaluation.mistakes.to_dict("records")]
        for key, evaluation in evaluations.items()
    }
    details = {key: evaluation.details for key, evaluation in evaluations.items()}
    return render("models.html", sections=sections(details), charts=charts, galleries=galleries)


def _example(
    mistake: dict[str, Any], labels: pd.DataFrame, frames: Mapping[str, Shard]
) -> dict[str, Any]:
    clip, frame = mistake["clip"], mistake["frame"]
    picture = panel(
        frames[clip].read([frame])[0],
        labels[(labels["clip"] == clip) & (labels["frame"] == frame)],
        "",
        pd.DataFrame([mistake]) if mistake["kind"] == "false alarm" else None,
        focus=[mistake[name] for name in XYWH],
    )
    return mistake | {"jpeg": base64.b64encode(encoded(picture, quality=85)).decode()}
