"""The scan itself: list the files, search the new ones, publish."""

import os
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from dronesift.archive.events import find_flights
from dronesift.archive.identity import carry_over
from dronesift.archive.masks import check_masks, drawn_masks, read_masks
from dronesift.archive.one_file import Scanner
from dronesift.archive.origins import Origins
from dronesift.archive.planning import plan, plan_again, share_done
from dronesift.archive.publish import catalogue_of, publish
from dronesift.archive.recordings import Listing, Recording, list_recordings
from dronesift.archive.results import Results, written_by_a_scan
from dronesift.archive.search import FileSearch
from dronesift.archive.settings import ScanSettings
from dronesift.archive.videos import missing_videos, write_videos
from dronesift.common.errors import DronesiftError
from dronesift.common.files import content_digest, digest, write_bytes
from dronesift.common.fingerprint import code_digest
from dronesift.common.parallel import map_clips
from dronesift.dataset.discovery import clip_name
from dronesift.events.builder import faintest_score
from dronesift.events.settings import MIN_LENGTH_S
from dronesift.events.zones import Mask
from dronesift.inference.stream import device_of, gpu_share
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
    name_pattern: str | None = None,
    timezone: str | None = None,
) -> Scan:
    """Search videos, or folders of them, and write the results into `out`. See docs/scan.md.

    Files that `out` already has detections for, from this model and this code, are not searched
    again. A bad file raises nothing: check `Scan.complete`.
    """
    places = [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))
    model_file = Path(model) if model else SHIPPED
    detector, threshold = finished_model(model_file, min_score)
    results, origins = Results(Path(out)), Origins(name_pattern, timezone)
    boxes, masks = _masks(list(ignore), results)
    settings = ScanSettings(min_score=threshold, min_length_s=min_length_s, ignore=masks)
    about = {
        "model": {"file": clip_name(Path(model_file.name)), "digest": content_digest([model_file])},
        "settings": settings.model_dump(mode="json", exclude_none=True),
    }
    # The card has the faintest score that is stored, and defaults for what the file leaves out.
    code = code_digest(FileSearch.__module__, families=[detector.card.model.family])
    search_key = digest(detector.search_digest, detector.card.model_dump_json(), code)
    listing = list_recordings(places, search_key, masks, origins, written_by_a_scan)
    check_masks(boxes, listing, results)
    scanner = Scanner(detector, settings, results)

    with results.claimed():
        state = _State(scanner, listing, origins, join, about)
        if detector.classifier:
            write_bytes(results.model, model_file.read_bytes())
        else:
            results.model.unlink(missing_ok=True)
        searched = _search(state, cluster)
        failures = []
        if jobs := missing_videos(scanner, state.outcomes, state.flights * clips, annotate):
            state.publish()
            failures = map_clips(partial(write_videos, scanner), jobs, "videos", cluster)
        summary, table = state.publish(True, filter(None, failures))
        results.tidy(list(state.outcomes), state.catalogue)
    return Scan(summary, table, len(searched))


class _State:
    """What the folder knows of the listed files."""

    def __init__(
        self,
        scanner: Scanner,
        listing: Listing,
        origins: Origins,
        join: bool,
        about: dict[str, Any],
    ) -> None:
        self.scanner, self.listing = scanner, listing
        self._origins, self._join, self._about = origins, join, about
        self.refresh()

    def refresh(self) -> None:
        scanner = self.scanner
        self.outcomes = outcomes = scanner.outcomes(self.listing.recordings)
        origins = self._origins.with_metadata(
            [recording.origin for recording in outcomes],
            [outcome.created for outcome in outcomes.values()],
            [recording.file for recording in outcomes],
        )
        self.origins = dict(zip(outcomes, origins, strict=True))
        rules = scanner.model.card.search, scanner.settings.min_length_s, self._join
        self.flights = find_flights(outcomes, self.origins, *rules)

    def publish(
        self, finished: bool = False, notes: Iterable[str] = ()
    ) -> tuple[dict[str, Any], pd.DataFrame]:
        scanner, results = self.scanner, self.scanner.results
        now = catalogue_of(scanner, self.outcomes, self.origins, self.flights)
        # Both are read afresh, since somebody may be judging while the scan runs.
        earlier, verdicts = results.read_catalogue(), results.verdicts().labels()
        self.catalogue = carry_over(earlier, now, verdicts, finished)
        known = self.listing, self.outcomes, self.flights, self.catalogue
        return publish(scanner, *known, self._about, notes)


def _search(state: _State, cluster: str | None) -> set[str]:
    """Returns the files that had to be searched."""
    scanner, results = state.scanner, state.scanner.results
    tried: set[Recording] = set()
    searched: set[str] = set()
    while True:
        # A file that would not open may only have been out of reach. Searching a file's first
        # stream may bring others to light.
        new = [r for r, outcome in state.outcomes.items() if not outcome.frames and r not in tried]
        divided = [r for r, o in state.outcomes.items() if r in tried and o.status == "not scanned"]
        if not (new or divided):
            return searched
        if new:  # if this run is killed, the folder must not claim to be the whole story
            state.publish()
        jobs = plan(new, results, cluster) + [plan_again(r, results) for r in divided]
        tried.update(new)
        searched.update(job.recording.file for job in jobs if job.run)
        gpus, done = gpu_share(scanner.model), share_done(jobs, results)
        if gpus:
            print(f"scan: on {device_of(scanner.model)}", file=sys.stderr)
        map_clips(scanner.scan, jobs, "scan", cluster, gpus, done)
        state.refresh()


def _masks(given: list[str], results: Results) -> tuple[list[Mask], tuple[Mask, ...]]:
    """The boxes that were typed; and all, with those that were drawn."""
    files = [Path(text) for text in given if text.lower().endswith(".json")]
    boxes = [Mask.parse(text) for text in given if Path(text) not in files]
    drawn = [*drawn_masks(results), *(mask for file in files for mask in read_masks(file))]
    return boxes, tuple(dict.fromkeys(boxes + drawn))


def finished_model(path: Path | None, min_score: float | None) -> tuple[StoredModel, float]:
    """The model, set to report all that any event could use; and the events' threshold."""
    model = load_model(path or SHIPPED)
    if not (thresholds := model.card.thresholds):
        raise DronesiftError(
            f"{path}: has no thresholds yet. Use the file in the project's models/."
        )
    score = thresholds.score if min_score is None else min_score
    faintest = faintest_score(score, model.card.search.events)
    return model.with_card(thresholds=thresholds.model_copy(update={"score": faintest})), score
