"""What a gate saves, and what it loses."""

import math

import numpy as np
import pandas as pd

from dronesift.common.settings import TARGET, GateSettings, GateThresholds
from dronesift.motion.gate import PsnrGate


def calibrate_gate(
    timeline: pd.DataFrame,
    validation: pd.DataFrame,
    normal_losses: dict[str, list[float]],
    settings: GateSettings,
) -> tuple[GateThresholds, pd.DataFrame]:
    """Set the gate by the validation labels, and replay it: the timeline gains `alarm` and `open`."""
    loss_limits = {
        name: float(np.quantile(losses, settings.loss_quantile))
        for name, losses in normal_losses.items()
    }
    thresholds = GateThresholds(
        limit_db=settings.limit_db,
        loss_limits=loss_limits,
        history_s=settings.history_s,
        hold_s=settings.hold_s,
    )
    timeline = timeline.assign(alarm=math.inf)
    for _, frames in timeline.groupby("clip"):
        gate = PsnrGate(thresholds)
        timeline.loc[frames.index, "alarm"] = [
            gate.alarm(row["time_s"], row) for row in frames.to_dict("records")
        ]

    limit = settings.limit_db
    drones = timeline.merge(_kinds(validation)).query("drone")["alarm"].to_numpy()
    if limit is None and np.isfinite(drones).any():
        may_lose = min(
            int((1 - settings.keep_drone_frames) * len(drones) + 1e-9),
            np.isfinite(drones).sum() - 1,
        )
        limit = float(np.sort(drones)[may_lose])
    timeline["open"] = timeline["alarm"] >= (-math.inf if limit is None else limit)
    return thresholds.model_copy(update={"limit_db": limit}), timeline


def workload(timeline: pd.DataFrame, labels: pd.DataFrame) -> dict[str, float | None]:
    frames = timeline.merge(_kinds(labels))
    spent = frames["gate_gflop"].sum() + frames["detector_gflop"][frames["open"]].sum()
    return {
        "workload_reduction": _share(~frames["open"]),
        "empty_frames_skipped": _share(~frames["open"][frames["empty"]]),
        "drone_frames_kept": _share(frames["open"][frames["drone"]]),
        "net_compute_saved": float(1 - spent / frames["detector_gflop"].sum()),
    }


def _kinds(labels: pd.DataFrame) -> pd.DataFrame:
    flags = labels.assign(
        drone=(labels["label"] == TARGET) & ~labels["ignore"], empty=labels["label"].isna()
    )
    return flags.groupby(["clip", "frame"], as_index=False)[["drone", "empty"]].any()


def _share(flags: pd.Series) -> float | None:
    return float(flags.mean()) if len(flags) else None
