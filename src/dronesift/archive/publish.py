"""Turn what is known of each recording into the scan's four outputs."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dronesift.archive.catalogue import Catalogue, Video, address_of
from dronesift.archive.events import Flight
from dronesift.archive.identity import unraised_alarms
from dronesift.archive.one_file import Scanner
from dronesift.archive.origins import Origin
from dronesift.archive.outcome import Outcome
from dronesift.archive.page import page_data, verdict_data
from dronesift.archive.recordings import FORMAT_VERSION, Listing, Recording
from dronesift.archive.results import Results
from dronesift.boxes import XYWH
from dronesift.classes import ALARMS, TARGET, UNKNOWN
from dronesift.common.files import write_text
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
    flights: list[Flight],
    catalogue: Catalogue,
    about: dict[str, Any],
    notes: Iterable[str] = (),
) -> tuple[dict[str, Any], pd.DataFrame]:
    """Returns the summary and the events. `about` tells of the model and the settings."""
    results = scanner.results
    summary = _summary(listing, outcomes, catalogue) | about
    summary["notes"] = [*_notes(results, outcomes, catalogue), *notes]
    write_text(results.catalogue, catalogue.text())
    with results.writing("detections.parquet") as scratch, scratch.open("wb") as file:
        _write_detections(pq.ParquetWriter(file, SCHEMA), _detections(scanner, outcomes, flights))
    return summary, write_outputs(results, catalogue, summary)


def write_outputs(results: Results, catalogue: Catalogue, summary: dict[str, Any]) -> pd.DataFrame:
    """Returns what events.csv holds."""
    table = catalogue.event_table()
    data = page_data(catalogue) | {"verdicts": verdict_data(results.verdicts().read())}
    texts = {
        "events.csv": csv_text(table),
        "report.html": render("scan.html", summary=summary, data=data),
        "summary.json": json.dumps(summary, indent=2, allow_nan=False) + "\n",
    }
    for name, text in texts.items():
        with results.writing(name) as scratch:
            scratch.write_bytes(text.encode())
    return table


def catalogue_of(
    scanner: Scanner,
    outcomes: Mapping[Recording, Outcome],
    origins: Mapping[Recording, Origin],
    flights: list[Flight],
) -> Catalogue:
    results, catalogue = scanner.results, Catalogue(scanner.model.card.classes)
    for recording, outcome in outcomes.items():
        video = Video(
            source=recording.source,
            file=recording.file,
            clip=recording.clip,
            address=address_of(recording.path),
            stream=recording.stream,
            size=outcome.size,
            length_s=round(outcome.length_s, 3),
            complete=outcome.status == "ok",
            camera=origins[recording].camera,
            start=origins[recording].start,
            keyframes=outcome.keyframes,
        )
        catalogue.add(video)
    for flight in flights:
        clip = results.clip(flight.best.recording, flight.best.event)
        link = clip.relative_to(results.folder).as_posix() if clip.exists() else ""
        entry = flight.entry(scanner.model.features_digest, link)
        while entry.id in catalogue.entries:  # two tracks that began on one pixel
            entry.id += "a"
        catalogue.add(entry)
    return catalogue


def _summary(
    listing: Listing, outcomes: Mapping[Recording, Outcome], catalogue: Catalogue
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

    def total(name: str) -> float:
        return sum(getattr(outcome, name) for outcome in outcomes.values())

    frames = total("frames")
    return {
        "format_version": FORMAT_VERSION,
        "complete": not problems,
        "verdict": _verdict(catalogue, len(problems), len(by_file)),
        "root": clip_name(listing.root),
        "files": dict(Counter(outcome.status for outcome in by_file.values())),
        "other_files": dict(sorted(listing.other_files.items())),
        "frames": frames,
        "hours_decoded": (total("length_s") - total("skipped_s")) / 3600,
        "hours_lost": total("lost_s") / 3600,
        "files_of_unknown_length": sum(problem["hours_lost"] is None for problem in problems),
        "workload_reduction": 1 - total("searched_frames") / frames if frames else None,
        "detector_work_saved": 1 - total("searched_share") / frames if frames else None,
        **event_counts(catalogue),
        "problems": problems,
    }


def _notes(
    results: Results, outcomes: Mapping[Recording, Outcome], catalogue: Catalogue
) -> Iterator[str]:
    if lost := unraised_alarms(catalogue, results.verdicts().labels()):
        yield (
            f"This scan raises no alarm for {len(lost)} of the events that you confirmed, such as "
            f"{lost[0].id}. `dronesift review` still shows them."
        )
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


def event_counts(catalogue: Catalogue) -> dict[str, Any]:
    """As summary.json has them."""
    labels = catalogue.label_counts()
    return {"alarms": sum(labels.get(label, 0) for label in ALARMS), "events": labels}


def tally(catalogue: Catalogue) -> tuple[str, str]:
    """The alarms, and then the rest. All are counted, so that it is never a false all-clear."""
    labels = catalogue.label_counts()
    drones, unknown = labels.pop(TARGET, 0), labels.pop(UNKNOWN, 0)
    rest = f" An {UNKNOWN} may be a {TARGET}." if unknown else ""
    if labels:
        rest += f" Also {', '.join(f'{n} {label}' for label, n in labels.items())}."
    return f"{drones} {TARGET} event{'s' * (drones != 1)} and {unknown} {UNKNOWN}", rest


def _verdict(catalogue: Catalogue, problems: int, files: int) -> str:
    found, notes = tally(catalogue)
    alarms = [e for e in catalogue.entries.values() if e.current and e.label in ALARMS]
    alarmed = len({catalogue.videos[leg.source].file for entry in alarms for leg in entry.legs})
    if not problems:
        some = f"{alarmed} of " * (0 < alarmed < files)
        return f"Complete: {found} in {some}{files} file{'s' * (files != 1)}.{notes}"
    rest = f"There may be more than the {found} found." if alarms else "They may hold drones."
    return f"INCOMPLETE: {problems} of {files} files were not searched in full. {rest}{notes}"


def _detections(
    scanner: Scanner, outcomes: Mapping[Recording, Outcome], flights: list[Flight]
) -> Iterator[pa.Table]:
    numbers = {part.event: n for n, flight in enumerate(flights, 1) for part in flight.parts}
    for recording, outcome in outcomes.items():
        if not outcome.events:
            continue
        # Each box at the threshold is in the last event of its track that had started by then.
        legs = sorted(outcome.events, key=lambda leg: (leg.track, leg.start_s))
        starts = [leg.track + 1j * leg.start_s for leg in legs]  # these sort by both parts
        of_legs = pa.array([numbers.get(leg) for leg in legs], pa.int64())
        for table in scanner.tables(recording, outcome):
            table = table.select(BOX_COLUMNS)
            table = table.filter(pc.greater_equal(table["score"], scanner.settings.min_score))
            places = table["track"].to_numpy() + 1j * table["time_s"].to_numpy()
            of_boxes = of_legs.take(np.searchsorted(starts, places, "right") - 1)
            alike = recording.clip, *outcome.size
            clip, *size = (pa.repeat(value, len(table)) for value in alike)
            yield pa.table([clip, *table.columns, *size, of_boxes], SCHEMA.names).cast(SCHEMA)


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
