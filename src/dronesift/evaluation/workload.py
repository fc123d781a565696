"""What a gate saves, and what it loses."""

import pandas as pd

from dronesift.labels.frame_kinds import frame_kinds


def workload(timeline: pd.DataFrame, labels: pd.DataFrame) -> dict[str, float | None]:
    frames = timeline.merge(frame_kinds(labels))
    frames["open"] = frames["searched_share"] > 0
    kept = frames["open"] | (frames.get("coasted", 0) == 1)  # its track was carried over it
    spent = (frames["gate_gflop"] + frames["detector_gflop"] * frames["searched_share"]).sum()
    figures = {
        "workload_reduction": _mean(~frames["open"]),
        "empty_frames_skipped": _mean(~frames["open"][frames["empty"]]),
        "drone_frames_kept": _mean(kept[frames["drone"]]),
        "net_compute_saved": float(1 - spent / frames["detector_gflop"].sum()),
    }
    if "psnr" in frames:  # what CUDM's two studies are about
        judged = frames.dropna(subset="psnr")
        figures |= {
            f"psnr_{kind}": _mean(judged["psnr"][judged[kind]]) for kind in ("empty", "drone")
        }
    return figures


def _mean(values: pd.Series) -> float | None:
    return float(values.mean()) if len(values) else None
