"""The scan itself: list the files, search the new ones, publish."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from dronesift.archive.events import Event, find_events
from dronesift.archive.one_file import scan_file
from dronesift.archive.publish import publish
from dronesift.archive.recordings import Outcome, Recording, list_recordings
from dronesift.archive.results import Results, written_by_a_scan
from dronesift.archive.videos import write_videos
from dronesift.common.errors import DronesiftError
from dronesift.common.files import content_digest
from dronesift.common.parallel import map_clips
from dronesift.common.settings import Mask, ScanSettings
from dronesift.dataset.discovery import clip_name
from dronesift.inference.stream import gpu_share
from dronesift.models.card import SHIPPED, StoredModel, load_model
from dronesift.motion.flights import Flight

Place = str | os.PathLike[str]


@dataclass(frozen=True)
class Scan:
    """What `summary.json` and `events.csv` hold."""

    summary: dict[str, Any]
    events: pd.DataFrame
    scanned: int  # the files that this call had to search

    @property
    def complete(self) -> bool:
        """If not, `summary["problems"]` names the files, and no events does not mean no drones."""
        return bool(self.summary["complete"])


def scan(
    paths: Place | Iterable[Place],
    out: Place,
    *,
    model: Place | None = None,
    min_score: float | None = None,
    min_length_s: float = ScanSettings().min_length_s,
    ignore: Iterable[str] = (),
    join: bool = True,
    clips: bool = False,
    annotate: bool = False,
    cluster: str | None = None,
) -> Scan:
    """Search videos, or folders of them, and write the results into `out`. See docs/scan.md.

    Files that `out` already has results for, from this model and these settings, are not searched
    again. A bad file raises nothing: check `Scan.complete`.
    """
    places = [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))
    model_file = Path(model) if model else SHIPPED
    detector, threshold = _finished(model_file, min_score)
    masks = tuple(map(Mask.parse, ignore))
    settings = ScanSettings(min_score=threshold, min_length_s=min_length_s, ignore=masks)
    about = {
        "model": {"file": clip_name(Path(model_file.name)), "digest": content_digest([model_file])},
        "settings": settings.model_dump(mode="json"),
    }
    listing = list_recordings(places, about["model"]["digest"], settings, written_by_a_scan)
    results = Results(Path(out))
    for mask in masks:
        if not any(mask.covers(recording.file) for recording in listing.recordings):
            raise DronesiftError(
                f"--ignore: no file under {listing.root} matches {mask.files!r}. Mend the pattern."
            )

    def known() -> tuple[dict[Recording, Outcome], list[Event]]:
        outcomes = {recording: results.outcome(recording) for recording in listing.recordings}
        return outcomes, find_events(outcomes, min_length_s, join)

    with results.claimed():
        outcomes, events = known()
        # A file that would not open may only have been out of reach.
        new = [r for r, outcome in outcomes.items() if outcome.status in ("not scanned", "refused")]
        if new:
            # If this run is killed, the folder must not claim to be the whole story.
            publish(results, listing, outcomes, events, about)
            work = partial(scan_file, detector, settings, results)
            map_clips(work, new, "scan", cluster, gpu_share(detector))
            outcomes, events = known()
        jobs = _missing_videos(results, outcomes, events if clips else [], annotate)
        map_clips(partial(write_videos, results), jobs, "videos", cluster)
        summary, table = publish(results, listing, outcomes, events, about)
        results.tidy(listing.recordings)
    return Scan(summary, table, len(new))


def _finished(path: Path, min_score: float | None) -> tuple[StoredModel, float]:
    model = load_model(path)
    if not (thresholds := model.card.thresholds):
        raise DronesiftError(
            f"{path}: has no thresholds yet. Use the file in the project's models/."
        )
    score = thresholds.score if min_score is None else min_score
    return model.with_card(thresholds=thresholds.model_copy(update={"score": score})), score


def _missing_videos(
    results: Results, outcomes: dict[Recording, Outcome], events: list[Event], annotate: bool
) -> list[tuple[Recording, list[Flight | None]]]:
    wanted: list[tuple[Recording, Flight | None]] = [event.best[:2] for event in events]
    wanted += [(recording, None) for recording, o in outcomes.items() if annotate and o.frames]
    missing: dict[Recording, list[Flight | None]] = {}
    for recording, flight in wanted:
        if not results.video(recording, flight.number if flight else None).exists():
            missing.setdefault(recording, []).append(flight)
    return list(missing.items())
