"""The models' figures, side by side."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from dronesift.common.settings import TARGET

SETS = {"test": "Test", "unseen": "Unseen: validation and test pooled"}
DETECTION = {
    "precision": "P", "recall": "R", "f1": "F1", "ap": "Drone AP", "map": "mAP",
    "ap_loose": "Drone AP loose", "map_loose": "mAP loose",
}  # fmt: skip
GATE = {
    "workload_reduction": "Workload reduction", "empty_frames_skipped": "Empty frames skipped",
    "drone_frames_kept": "Drone frames kept", "net_compute_saved": "Net compute saved",
}  # fmt: skip
MAX_TIMELINE_POINTS = 2000


def summary_page(details: Mapping[str, Any]) -> str:
    """Markdown, from each model's `Evaluation.details`."""
    page = [
        "# Results",
        "Brackets are 95% intervals from resampling clips. Thresholds are from validation.",
    ]
    for name, title in SETS.items():
        figures = {key: of_model[name] for key, of_model in details.items()}
        first = next(iter(figures.values()))
        page.append(f"## {title} ({first['clips']} clips, {first['frames']} frames)")
        rows = {
            key: [_cell(f[m], f["intervals"].get(m)) for m in DETECTION]
            for key, f in figures.items()
        }
        page.append(_table(DETECTION.values(), rows))
        for part, what in (("by_class", "AP by class"), ("by_size", "Drone AP by size")):
            kinds = [kind for kind, counts in first[part].items() if counts["boxes"]]
            rows = {
                key: [_cell(f[part][kind]["ap"]) for kind in kinds] for key, f in figures.items()
            }
            headings = (f"{_plain(kind)} ({first[part][kind]['boxes']})" for kind in kinds)
            page += [f"{what} (boxes):", _table(headings, rows)]
        if rows := {
            key: [_cell(f[m]) for m in GATE]
            for key, f in figures.items()
            if GATE.keys() <= f.keys()
        }:
            page.append(_table(GATE.values(), rows))
    return "\n\n".join(page) + "\n"


def psnr_timeline(timelines: list[pd.DataFrame], labels: pd.DataFrame) -> pd.DataFrame:
    """The first gated model on the first clip with a drone. `series` says what happened."""
    gated = next((timeline for timeline in timelines if "psnr" in timeline), None)
    if gated is None:
        return pd.DataFrame(columns=["time_s", "series", "psnr"])
    drones = labels[labels["label"] == TARGET]
    clip = (drones if len(drones) else labels)["clip"].iloc[0]
    frames = gated[gated["clip"] == clip].dropna(subset="psnr")
    frames = frames[frames["frame"].isin(labels["frame"][labels["clip"] == clip])].head(
        MAX_TIMELINE_POINTS
    )
    has_drone = frames["frame"].isin(drones["frame"][drones["clip"] == clip])
    series = has_drone.map({True: "drone", False: "no drone"}) + frames["open"].map(
        {True: ", sent", False: ", skipped"}
    )
    return frames[["time_s", "psnr"]].round(3).assign(series=series)


def _cell(value: float | None, interval: list[float] | None = None) -> str:
    if value is None:
        return "n/a"
    return f"{value:.3f}" + (f" [{interval[0]:.2f}, {interval[1]:.2f}]" if interval else "")


def _plain(text: str) -> str:
    """A class name stays text, whatever markup is in it."""
    return re.sub(r"[^\w -]", lambda found: f"&#{ord(found[0])};", text)


def _table(headings: Iterable[str], rows: Mapping[str, list[str]]) -> str:
    top = ["Model", *headings]
    lines = [top, ["---"] * len(top), *([f"`{key}`", *cells] for key, cells in rows.items())]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
