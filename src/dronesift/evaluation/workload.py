"""What a gate saves, and what it loses."""

import math

import numpy as np
import pandas as pd

from dronesift.common.settings import TARGET, GateSettings, GateThresholds
from dronesift.motion.psnr_gate import PsnrDrop, opens

MARGIN_COST = 0.1  # the most of its skipped frames that the gate gives up for a safety margin


def calibrate_gate(
    timeline: pd.DataFrame,
    validation: pd.DataFrame,
    normal_losses: dict[str, list[float]],
    settings: GateSettings,
) -> tuple[GateThresholds, pd.DataFrame]:
    """Set the gate on validation, and replay it: the timeline gains `drop_db` and `open`."""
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
            for name, losses in normal_losses.items()
        },
        history_s=settings.history_s,
        hold_s=settings.hold_s,
    )
    timeline["open"] = [
        opens(thresholds, row["drop_db"], row) for row in timeline.to_dict("records")
    ]
    return thresholds, timeline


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


def workload(timeline: pd.DataFrame, labels: pd.DataFrame) -> dict[str, float | None]:
    frames = timeline.merge(frame_kinds(labels))
    frames["open"] = frames["searched_share"] > 0
    spent = (frames["gate_gflop"] + frames["detector_gflop"] * frames["searched_share"]).sum()
    figures = {
        "workload_reduction": _mean(~frames["open"]),
        "empty_frames_skipped": _mean(~frames["open"][frames["empty"]]),
        "drone_frames_kept": _mean(frames["open"][frames["drone"]]),
        "net_compute_saved": float(1 - spent / frames["detector_gflop"].sum()),
    }
    if "psnr" in frames:  # what CUDM's two studies are about
        judged = frames.dropna(subset="psnr")
        figures |= {
            f"psnr_{kind}": _mean(judged["psnr"][judged[kind]]) for kind in ("empty", "drone")
        }
    return figures


def frame_kinds(labels: pd.DataFrame) -> pd.DataFrame:
    flags = labels.assign(
        drone=(labels["label"] == TARGET) & ~labels["ignore"], empty=labels["label"].isna()
    )
    return flags.groupby(["clip", "frame"], as_index=False)[["drone", "empty"]].any()


def _mean(values: pd.Series) -> float | None:
    return float(values.mean()) if len(values) else None
