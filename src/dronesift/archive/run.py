"""The scan itself: list the files, search the new ones, publish."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from dronesift.archive.events import ArchiveEvent, find_events
from dronesift.archive.masks import check_masks
from dronesift.archive.one_file import Scanner
from dronesift.archive.outcome import Outcome
from dronesift.archive.publish import publish
from dronesift.archive.recordings import Recording, list_recordings
from dronesift.archive.results import Results, written_by_a_scan
from dronesift.archive.search import FileSearch
from dronesift.archive.settings import ScanSettings
from dronesift.archive.videos import missing_videos, write_videos
from dronesift.common.errors import DronesiftError
from dronesift.common.files import content_digest, digest
from dronesift.common.fingerprint import code_digest
from dronesift.common.parallel import map_clips
from dronesift.dataset.discovery import clip_name
from dronesift.events.builder import faintest_score
from dronesift.events.settings import MIN_LENGTH_S
from dronesift.events.zones import Mask
from dronesift.inference.stream import gpu_share
from dronesift.models.card import StoredModel, load_model
from dronesift.models.weights import SHIPPED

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
    min_length_s: float = MIN_LENGTH_S,
    ignore: Iterable[str] = (),
    join: bool = True,
    clips: bool = False,
    annotate: bool = False,
    cluster: str | None = None,
) -> Scan:
    """Search videos, or folders of them, and write the results into `out`. See docs/scan.md.

    Files that `out` already has detections for, from this model and this code, are not searched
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
    # The card has the faintest score that is stored, and defaults for what the file leaves out.
    code = code_digest(FileSearch.__module__, families=[detector.card.model.family])
    search_key = digest(about["model"]["digest"], detector.card.model_dump_json(), code)
    listing = list_recordings(places, search_key, masks, written_by_a_scan)
    results = Results(Path(out))
    scanner = Scanner(
        detector, settings, results, digest(threshold, code_digest(Scanner.__module__))
    )
    check_masks(masks, listing, results)

    def known() -> tuple[dict[Recording, Outcome], list[ArchiveEvent]]:
        outcomes = scanner.outcomes(listing.recordings)
        return outcomes, find_events(outcomes, detector.card.search, min_length_s, join)

    with results.claimed():
        outcomes, events = known()
        tried: set[Recording] = set()
        searched: set[str] = set()
        # A file that would not open may only have been out of reach. Searching a file's first
        # stream may bring others to light.
        while new := [r for r, o in outcomes.items() if not o.frames and r not in tried]:
            tried.update(new)
            searched.update(r.file for r in new if not results.outcome(r).frames)
            # If this run is killed, the folder must not claim to be the whole story.
            publish(scanner, listing, outcomes, events, about)
            map_clips(scanner.scan, new, "scan", cluster, gpu_share(detector))
            outcomes, events = known()
        failures = []
        if jobs := missing_videos(scanner, outcomes, events if clips else [], annotate):
            publish(scanner, listing, outcomes, events, about)
            failures = map_clips(partial(write_videos, scanner), jobs, "videos", cluster)
        summary, table = publish(scanner, listing, outcomes, events, about, filter(None, failures))
        results.tidy(list(outcomes))
    return Scan(summary, table, len(searched))


def _finished(path: Path, min_score: float | None) -> tuple[StoredModel, float]:
    """The model, set to report all that any event could use; and the events' threshold."""
    model = load_model(path)
    if not (thresholds := model.card.thresholds):
        raise DronesiftError(
            f"{path}: has no thresholds yet. Use the file in the project's models/."
        )
    score = thresholds.score if min_score is None else min_score
    faintest = faintest_score(score, model.card.search.events)
    return model.with_card(thresholds=thresholds.model_copy(update={"score": faintest})), score
