"""The models' figures, side by side."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from dronesift.classes import TARGET

SETS = {"test": "Test", "unseen": "Unseen: validation and test pooled"}
DETECTION = {
    "precision": "P", "recall": "R", "f1": "F1", "ap": "Drone AP", "map": "mAP",
    "ap_loose": "Drone AP loose", "map_loose": "mAP loose",
}  # fmt: skip
GATE = {
    "workload_reduction": "Workload reduction", "empty_frames_skipped": "Empty frames skipped",
    "drone_frames_kept": "Drone frames kept", "net_compute_saved": "Net compute saved",
}  # fmt: skip
PREDICTOR = {"psnr_empty": "PSNR of empty frames", "psnr_drone": "PSNR of drone frames"}
ALARM_COLUMNS = {
    "event_threshold": "Threshold", "flights": "Flights", "flights_detected": "Share found",
    "first_alarm_s": "First alarm (s)",
    "hours": "Hours", "false_alarms": "False alarms", "false_alarms_per_hour": "An hour",
    "false_alarms_per_hour_upper": "At most (95%)",
}  # fmt: skip
MEANINGS = {  # of the headings that need one
    "P": "Precision: the share of drone boxes that are right. A wrong one is a false box.",
    "R": "Recall: the share of labelled drones that get a box.",
    "F1": "The harmonic mean of precision and recall.",
    "Drone AP": "Average precision over all thresholds. A box must overlap its label by half.",
    "mAP": "The mean of each class's AP.",
    "Drone AP loose": "An overlap of a tenth will do, so it asks only: found, and named rightly?",
    "mAP loose": "The mean of each class's loose AP.",
    "Threshold": "The score from which a track becomes an event.",
    "Flights": "Labelled drones, each counted once from its arrival to its leaving.",
    "Share found": "Of the flights, those that raise an alarm.",
    "First alarm (s)": "The median time from a flight's first frame to its alarm.",
    "Hours": "Of labelled footage.",
    "False alarms": "Whole events, called drone or unknown, that are on no labelled drone.",
    "An hour": "False alarms for each hour of footage.",
    "At most (95%)": "The highest true rate that so few false alarms leave plausible.",
    "Workload reduction": "The share of frames that the gate keeps from the detector.",
    "Empty frames skipped": "Of the frames with no object, those that the gate keeps back.",
    "Drone frames kept": "Of the frames with a drone, those that the gate lets through.",
    "Net compute saved": "Against searching every pixel, with the gate's own cost counted.",
    "PSNR of empty frames": "How well the gate predicts a frame with no object, in dB.",
    "PSNR of drone frames": "The same with a drone. The gate works if this is lower.",
}
MAX_TIMELINE_POINTS = 2000


class Table(NamedTuple):
    title: str
    headings: list[str]
    rows: dict[str, list[str]]  # by model

    def markdown(self) -> str:
        top = [self.title, *map(_plain, self.headings)]
        lines = [top, ["---"] * len(top), *([f"`{key}`", *row] for key, row in self.rows.items())]
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def sections(details: Mapping[str, Any]) -> dict[str, list[Table]]:
    """From each model's `Evaluation.details`."""
    made = {}
    for name, title in SETS.items():
        figures = {key: of_model[name] for key, of_model in details.items()}
        first = next(iter(figures.values()))
        tables = [
            _figures("Detection", DETECTION, figures),
            _figures("Alarms", ALARM_COLUMNS, figures),
            _figures("Gate", GATE, figures),
            _figures("Predictor", PREDICTOR, figures),
            _aps("AP by class (boxes)", {key: f["by_class"] for key, f in figures.items()}),
            _aps("Drone AP by size (boxes)", {key: f["by_size"] for key, f in figures.items()}),
        ]
        counted = f"{title} ({first['clips']} clips, {first['frames']} frames)"
        made[counted] = [table for table in tables if table.rows]
    return made


def _figures(title: str, columns: dict[str, str], figures: Mapping[str, Any]) -> Table:
    rows = {
        key: [cell(f[metric], f["intervals"].get(metric)) for metric in columns]
        for key, f in figures.items()
        if columns.keys() <= f.keys()
    }
    return Table(title, list(columns.values()), rows)


def _aps(title: str, by_kind: Mapping[str, Any]) -> Table:
    boxes = {kind: f["boxes"] for kind, f in next(iter(by_kind.values())).items() if f["boxes"]}
    rows = {key: [cell(f[kind]["ap"]) for kind in boxes] for key, f in by_kind.items()}
    return Table(title, [f"{kind} ({count})" for kind, count in boxes.items()], rows)


def summary_page(details: Mapping[str, Any], headline: Sequence[str] = ()) -> str:
    page = [
        "# Results",
        *map(_plain, headline),
        "Brackets are 95% intervals from resampling clips. Thresholds are from validation.",
    ]
    for title, tables in sections(details).items():
        page += [f"## {title}", *(table.markdown() for table in tables)]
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


def cell(value: float | None, interval: list[float] | None = None) -> str:
    if value is None:
        return "n/a"
    digits = 0 if isinstance(value, int) else 1 if value >= 10 else 3
    text = f"{value:.{digits}f}"
    if not interval:
        return text
    # Outwards, so that rounding never leaves the value outside.
    low, high = math.floor(round(100 * interval[0], 6)), math.ceil(round(100 * interval[1], 6))
    return f"{text} [{low / 100:.2f}, {high / 100:.2f}]"


def _plain(text: str) -> str:
    """A user's name for something stays text, whatever markup is in it."""
    return re.sub(
        r"[^\w ()%.,/\[\]:-]|(?<=\])[(\[:]|:(?=/)|(?<=www)\.",
        lambda found: f"&#{ord(found[0])};",
        text,
    )
