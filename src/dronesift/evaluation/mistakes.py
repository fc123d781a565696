"""A model's worst mistakes, and why it missed what it missed."""

from typing import Any

import pandas as pd

from dronesift.boxes import XYWH, areas, intersections
from dronesift.classes import TARGET
from dronesift.evaluation.detection import LOOSE_IOU, Scorer

MISTAKES = 6  # of each kind
MISS, FALSE_BOX = "miss", "false box"


def worst_mistakes(scorer: Scorer, threshold: float, timeline: pd.DataFrame) -> pd.DataFrame:
    """The surest false drones, and the clips with most missed ones. A loose box is neither."""
    matches, labels, found = scorer.loose[TARGET], scorer.labels, scorer.detections
    kept = matches.scores >= threshold
    false = found.loc[matches.rows[kept & ~matches.correct]]
    drones = labels[(labels["label"] == TARGET) & ~labels["ignore"]]
    missed = drones.drop(matches.truth_rows[kept & matches.correct])
    false, missed = (
        rows.assign(in_clip=rows.groupby("clip")["frame"].transform("size"))
        for rows in (false, missed)
    )
    # The middle one, since at the first and the last the drone may be half out of the picture.
    missed = missed[missed.groupby("clip").cumcount() == missed["in_clip"] // 2]
    missed = missed.nlargest(MISTAKES, "in_clip")
    reasons = [_why(miss, found, threshold, timeline) for miss in missed.to_dict("records")]
    worst = [
        missed.assign(kind=MISS, why=reasons),
        false.drop_duplicates("clip").head(MISTAKES).assign(kind=FALSE_BOX, why=""),
    ]
    return pd.concat(worst)[["kind", "why", "clip", "frame", "in_clip", "label", "score", *XYWH]]


def _why(
    miss: dict[str, Any], found: pd.DataFrame, threshold: float, timeline: pd.DataFrame
) -> str:
    def in_its_frame(table: pd.DataFrame) -> pd.DataFrame:
        return table[(table["clip"] == miss["clip"]) & (table["frame"] == miss["frame"])]

    found, box = in_its_frame(found), pd.DataFrame([miss])[XYWH].to_numpy(float)
    boxes = found[XYWH].to_numpy(float)
    shared = intersections(boxes, box)[:, 0]
    on_it = found[shared >= LOOSE_IOU * (areas(boxes) + areas(box) - shared)]
    if len(on_it):
        best = on_it.loc[on_it["score"].idxmax()]
        if best["label"] != TARGET and best["objectness"] >= threshold:
            return f"Wrong class: it was taken for {best['label']}."
        if best["score"] >= threshold:
            return "One box was found for two drones."
        return f"Low score: {best['score']:.2f}, where the threshold is {threshold:.2f}."
    share = in_its_frame(timeline).iloc[0].get("searched_share", 1)
    if not share:
        return "The gate skipped this frame."
    if share < 1:
        return f"Nothing was found there. The gate let only {share:.1%} of the frame be searched."
    return "Nothing was found there, though the whole frame was searched."
