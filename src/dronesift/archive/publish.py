"""Turn what is known of each recording into the scan's four outputs."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dronesift.archive.events import ArchiveEvent, event_table
from dronesift.archive.one_file import Scanner
from dronesift.archive.outcome import Outcome
from dronesift.archive.recordings import FORMAT_VERSION, Listing, Recording
from dronesift.archive.results import Results
from dronesift.boxes import XYWH
from dronesift.classes import ALARMS, TARGET, UNKNOWN
from dronesift.common.tables import csv_text
from dronesift.dataset.discovery import clip_name
from dronesift.inference.tables import BOX_COLUMNS
from dronesift.report.html import render

ROW_GROUP = 100_000
SCHEMA = pa.schema(
    {"clip": pa.string(), "frame": pa.int64(), "time_s": pa.float64(), "label": pa.string()}
    | dict.fromkeys(["score", *XYWH], pa.float32())
    | dict.fromkeys(["track", "width", "height", "event"], pa.int64())
)


def publish(
    scanner: Scanner,
    listing: Listing,
    outcomes: Mapping[Recording, Outcome],
    events: list[ArchiveEvent],
    about: dict[str, Any],
    notes: Iterable[str] = (),
) -> tuple[dict[str, Any], pd.DataFrame]:
    """Returns the summary and the events. `about` tells of the model and the settings."""
    results = scanner.results
    summary, table = _summary(listing, outcomes, events) | about, event_table(events)
    summary["notes"] = [*_notes(results, outcomes), *notes]
    texts = {
        "events.csv": csv_text(table),
        "report.html": render(
            "scan.html", summary=summary, data=_page_data(results, outcomes, events)
        ),
        "summary.json": json.dumps(summary, indent=2, allow_nan=False) + "\n",
    }
    with results.writing("detections.parquet") as scratch, scratch.open("wb") as file:
        _write_detections(pq.ParquetWriter(file, SCHEMA), _detections(scanner, outcomes, events))
    for name, text in texts.items():
        with results.writing(name) as scratch:
            scratch.write_bytes(text.encode())
    return summary, table


def _summary(
    listing: Listing, outcomes: Mapping[Recording, Outcome], events: list[ArchiveEvent]
) -> dict[str, Any]:
    by_file = dict(listing.unlisted)
    for recording, outcome in outcomes.items():
        if not recording.stream:
            by_file[recording.file] = outcome
        elif by_file[recording.file].status == "ok" != outcome.status:
            why = f"video stream {recording.stream}: {outcome.why}"
            by_file[recording.file] = outcome.model_copy(update={"status": "partial", "why": why})
    problems = [
        # How long a file is that would not open, nobody knows.
        {"file": file, "status": o.status, "why": o.why, "cure": o.cure}
        | {"hours_lost": o.lost_s / 3600 if o.status == "partial" else None}
        for file, o in by_file.items()
        if o.status != "ok"
    ]
    labels = Counter(event.whole.label for event in events)

    def total(name: str) -> float:
        return sum(getattr(outcome, name) for outcome in outcomes.values())

    frames = total("frames")
    return {
        "format_version": FORMAT_VERSION,
        "complete": not problems,
        "verdict": _verdict(labels, len(problems), len(by_file)),
        "root": clip_name(listing.root),
        "files": dict(Counter(outcome.status for outcome in by_file.values())),
        "other_files": dict(sorted(listing.other_files.items())),
        "frames": frames,
        "hours_decoded": (total("length_s") - total("skipped_s")) / 3600,
        "hours_lost": total("lost_s") / 3600,
        "files_of_unknown_length": sum(problem["hours_lost"] is None for problem in problems),
        "workload_reduction": 1 - total("searched_frames") / frames if frames else None,
        "detector_work_saved": 1 - total("searched_share") / frames if frames else None,
        "alarms": sum(labels[label] for label in ALARMS),
        "events": dict(labels.most_common()),
        "problems": problems,
    }


def _notes(results: Results, outcomes: Mapping[Recording, Outcome]) -> Iterator[str]:
    if left_out := results.left_out(outcomes):
        yield (
            f"These results leave out {left_out} of the recordings that earlier scans into this "
            "folder searched. Give all the paths together to have them back; they are not searched "
            "again."
        )
    for recording, outcome in outcomes.items():
        if outcome.guessed_fps:
            yield (
                f"{recording.file}: has no timestamps, so its times are guessed, at "
                f"{outcome.guessed_fps:.4g} frames a second."
            )


def _verdict(labels: Counter[str], problems: int, files: int) -> str:
    """Every event is counted, so that it never reads as an all-clear when it is not one."""
    drones, unknown = labels[TARGET], labels[UNKNOWN]
    found = f"{drones} {TARGET} event{'s' * (drones != 1)} and {unknown} {UNKNOWN}"
    others = ", ".join(f"{n} {label}" for label, n in labels.most_common() if label not in ALARMS)
    notes = f" An {UNKNOWN} may be a {TARGET}." * bool(unknown) + f" Also {others}." * bool(others)
    if not problems:
        return f"Complete: {found} in {files} file{'s' * (files != 1)}.{notes}"
    rest = (
        f"There may be more than the {found} found."
        if drones or unknown
        else "They may hold drones."
    )
    return f"INCOMPLETE: {problems} of {files} files were not searched in full. {rest}{notes}"


def _detections(
    scanner: Scanner, outcomes: Mapping[Recording, Outcome], events: list[ArchiveEvent]
) -> Iterator[pa.Table]:
    numbers = {leg.event: n for n, event in enumerate(events, 1) for leg in event.legs}
    for recording, outcome in outcomes.items():
        if not outcome.events:
            continue
        # Each box at the threshold is in the last event of its track that had started by then.
        legs = sorted(outcome.events, key=lambda leg: (leg.track, leg.start_s))
        starts = [leg.track + 1j * leg.start_s for leg in legs]  # these sort by both parts
        of_legs = pa.array([numbers.get(leg) for leg in legs], pa.int64())
        with scanner.results.detections(recording).open("rb") as file:
            stored = pq.ParquetFile(file, pre_buffer=False)
            for batch in stored.iter_batches(columns=BOX_COLUMNS, use_threads=False):
                batch = batch.filter(pc.greater_equal(batch["score"], scanner.settings.min_score))
                places = batch["track"].to_numpy() + 1j * batch["time_s"].to_numpy()
                of_boxes = of_legs.take(np.searchsorted(starts, places, "right") - 1)
                alike = recording.clip, *outcome.size
                clip, *size = (pa.repeat(value, len(batch)) for value in alike)
                yield pa.table([clip, *batch.columns, *size, of_boxes], SCHEMA.names).cast(SCHEMA)


def _write_detections(writer: pq.ParquetWriter, tables: Iterator[pa.Table]) -> None:
    """In row groups of a useful size, however short the files are."""
    held, rows = [SCHEMA.empty_table()], 0
    with writer:
        for table in tables:
            if rows >= ROW_GROUP:
                writer.write_table(pa.concat_tables(held))
                held, rows = [], 0
            held.append(table)
            rows += len(table)
        writer.write_table(pa.concat_tables(held))


def _page_data(
    results: Results, outcomes: Mapping[Recording, Outcome], events: list[ArchiveEvent]
) -> dict[str, Any]:
    """The timeline lays the files end to end."""
    lengths = [outcome.length_s or 1 for outcome in outcomes.values()]
    starts = dict(zip(outcomes, accumulate(lengths, initial=0.0), strict=False))

    def link(path: Path) -> str:
        return path.relative_to(results.folder).as_posix()

    def card(number: int, event: ArchiveEvent) -> dict[str, Any]:
        row, (recording, leg, _) = event.row(), event.best
        clip = results.clip(recording, leg)
        return {name: row[name] for name in row if name not in ("path", "clip")} | {
            "event": number,
            "at_s": round(starts[event.legs[0].recording] + event.whole.start_s, 2),
            "picture": link(results.picture(recording, leg)),
            "video": link(clip) if clip.exists() else None,
        }

    return {
        "target": TARGET,
        "unknown": UNKNOWN,
        "length_s": sum(lengths),
        "files": [[r.file, round(starts[r], 2), o.status == "ok"] for r, o in outcomes.items()],
        "events": [card(number, event) for number, event in enumerate(events, 1)],
    }
