"""Choose the limits of CUDM's gate."""

import math

import numpy as np
import pandas as pd

from dronesift.labels.frame_kinds import frame_kinds
from dronesift.models.cudm.gate import CudmThresholdSettings, GateThresholds, PsnrDrop, opens
from dronesift.models.weights import TrainingCard

MARGIN_COST = 0.1  # the most of its skipped frames that the gate gives up for a safety margin


def calibrate(
    timeline: pd.DataFrame,
    validation: pd.DataFrame,
    card: TrainingCard,
    threshold_settings: CudmThresholdSettings,
) -> tuple[dict[str, GateThresholds], pd.DataFrame]:
    """Set the gate on validation, and replay it: the timeline gains `drop_db` and `open`."""
    settings = threshold_settings.gate
    timeline = timeline.assign(drop_db=math.inf)
    for _, frames in timeline.groupby("clip"):
        drop = PsnrDrop(settings.history_s, settings.hold_s)
        timeline.loc[frames.index, "drop_db"] = list(
            map(drop.update, frames["time_s"], frames["psnr"])
        )

    limit = settings.limit_db
    if limit is None:
        limit = _limit(timeline.merge(frame_kinds(validation)), settings.keep_drone_frames)
    thresholds = GateThresholds(
        limit_db=limit,
        loss_limits={
            name: float(np.quantile(losses, settings.loss_quantile))
            for name, losses in card.normal_losses.items()
        },
        history_s=settings.history_s,
        hold_s=settings.hold_s,
    )
    timeline["open"] = [
        opens(thresholds, row["drop_db"], row) for row in timeline.to_dict("records")
    ]
    return {"gate": thresholds}, timeline


def _limit(frames: pd.DataFrame, keep: float) -> float | None:
    """Keeps that share of drone frames by PSNR alone, with room for a fainter drone."""
    drones = np.sort(frames["drop_db"][frames["drone"]])
    if not (judged := np.isfinite(drones).sum()):
        return None
    highest = drones[min(int((1 - keep) * len(drones) + 1e-9), judged - 1)]
    skipped = frames["drop_db"][frames["drop_db"] < highest]
    return (
        float(skipped.quantile(1 - MARGIN_COST) + highest) / 2 if len(skipped) else float(highest)
    )
