"""Bring one recording's results up to date, with no more work than that takes."""

import math
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
import pyarrow as pa

from dronesift.archive.outcome import NOT_SCANNED, Outcome
from dronesift.archive.pieces import Run, assemble, chain, divided, is_long, row_groups
from dronesift.archive.recordings import Recording
from dronesift.archive.results import Results
from dronesift.archive.search import CannotStartThere, FileSearch, judged
from dronesift.archive.settings import ScanSettings
from dronesift.common.errors import DronesiftError
from dronesift.common.files import digest, stamp_of
from dronesift.common.fingerprint import code_digest
from dronesift.common.parallel import thread_count
from dronesift.detections import Detections
from dronesift.events.builder import EventBuilder
from dronesift.events.event import Event
from dronesift.events.zones import hidden_pixels, is_hidden
from dronesift.inference.stream import Result
from dronesift.inference.tables import boxes_of, rescored, results_of
from dronesift.models.card import StoredModel
from dronesift.report.portraits import CELL_S, CELLS, Portraits
from dronesift.video.decoder import Decoder, ThreadedDecodingFailed, UnreadableVideo
from dronesift.video.excerpts import Span, frames_in
from dronesift.video.frame import Frame
from dronesift.video.keyframes import keyframes_of

BAD_PICTURES = cv2.error, ValueError, MemoryError  # as when they are of an absurd size
EVERYTHING = ((0.0, math.inf),)


class Job(NamedTuple):
    recording: Recording
    run: Run | None  # None where all of it has been searched
    unbroken: bool = False  # or the worker divides it


def _runs_of(job: Job) -> list[Run]:
    (recording, run, unbroken), path = job, job.recording.path
    if run and not unbroken and is_long(path, recording.stream):
        return divided(run, keyframes_of(path))
    return [run] if run else []


@dataclass(frozen=True)
class Scanner:
    """All that is the same for each recording of a scan. It goes to the workers."""

    model: StoredModel  # with the threshold lowered to the faintest score that is stored
    settings: ScanSettings
    results: Results

    @cached_property
    def _events_key(self) -> str:
        return digest(self.settings.min_score, self.model.head_digest, code_digest(__name__))

    def events_key(self, recording: Recording) -> str:
        return digest(self._events_key, recording.mask_names)

    def scan(self, job: Job) -> None:
        """Whatever is wrong with the recording goes into its outcome, and stops no other."""
        if not (folder := self.results.folder).is_dir():
            raise DronesiftError(f"{folder}: a node lacks it. Mount it at one path on each.")
        recording, run, _ = job
        try:
            for run in _runs_of(job):
                if self._search(recording, run):  # after damage, a run goes on to the end
                    break
            # Of the runs that share a recording, only the last may go on to put it together.
            if (run and run.stop) or not (outcome := self._searched(recording)):
                return
            self._find_events(recording, outcome)
        except CannotStartThere:
            return
        except UnreadableVideo as error:
            if run and run.start:
                return  # a run from its start will tell
            outcome = Outcome(status="refused", why=error.why, streams=error.streams)
        except BAD_PICTURES as error:
            outcome = Outcome(status="refused", why=f"its pictures could not be searched: {error}")
        outcome.events_key = self.events_key(recording)
        self.results.keep(recording, outcome)
        shutil.rmtree(self.results.pieces(recording).folder, ignore_errors=True)

    def outcome(self, recording: Recording) -> Outcome:
        """Events from another threshold are no answer."""
        outcome = self.results.outcome(recording)
        if outcome.events_key != self.events_key(recording):
            return NOT_SCANNED.model_copy(update={"streams": outcome.streams})
        if outcome.status == "ok" and stamp_of(recording.path) != recording.stamp:
            why, cure = "it changed or went away during the scan", "Scan again."
            return outcome.model_copy(update={"status": "partial", "why": why, "cure": cure})
        return outcome

    def outcomes(self, files: Iterable[Recording]) -> dict[Recording, Outcome]:
        """Of each stream of each file. A file's first says how many there are."""
        outcomes = {}
        for file in files:
            outcomes[file] = self.outcome(file)
            others = map(file.of_stream, range(1, outcomes[file].streams))
            outcomes |= {other: self.outcome(other) for other in others}
        return outcomes

    def tables(self, recording: Recording, outcome: Outcome) -> Iterator[pa.Table]:
        """Its detections, as this model scores them and as these masks leave them."""
        tables = row_groups(self.results.state / outcome.detections)
        if outcome.head != self.model.head_digest:
            tables = rescored(tables, self.model.card.classes, self.model.classifier["head"])
        for table in tables:
            if outcome.masks != recording.mask_names:
                boxes, hidden = boxes_of(table), hidden_pixels(recording.masks, outcome.size)
                table = table.filter(~is_hidden(boxes[:, :2] + boxes[:, 2:] / 2, hidden))
            yield table

    def replay(
        self, recording: Recording, outcome: Outcome, spans: Sequence[Span] = EVERYTHING
    ) -> Iterator[tuple[Frame, Detections]]:
        """Frames, with what is stored of them. It decodes, and runs no model."""
        stored, nothing = (
            self._stored(recording, outcome),
            Detections.empty(self.model.card.classes),
        )
        result = next(stored, None)
        for frame in frames_in(spans, recording.path, recording.stream, outcome.keyframes):
            while result and result.frame < frame.index:
                result = next(stored, None)
            yield frame, result.detections if result and result.frame == frame.index else nothing

    def _stored(self, recording: Recording, outcome: Outcome) -> Iterator[Result]:
        for table in self.tables(recording, outcome):
            yield from results_of(table, self.model.card.classes)

    def _search(self, recording: Recording, run: Run) -> bool:
        def on(cores: int) -> bool:
            decoder = Decoder(recording.path, cores, recording.stream, run.warm_up)
            portraits = Portraits(self.results.folder, recording.key, self.settings.min_score)
            store = self.results.pieces(recording)
            return FileSearch(self.model, recording.masks, decoder, store, portraits).search(run)

        try:
            return on(thread_count())
        except ThreadedDecodingFailed:
            return on(cores=1)

    def _searched(self, recording: Recording) -> Outcome | None:
        """None while pieces are missing."""
        if (outcome := self.results.outcome(recording)).frames:
            return outcome
        store = self.results.pieces(recording)
        if not (pieces := chain(store.read(recording.mask_names))) or pieces[-1].end:
            return None
        return judged(assemble(store, pieces, self.results.detections(recording)))

    def _find_events(self, recording: Recording, outcome: Outcome) -> None:
        """Of any length, since a short one at a file's end may be part of a long one."""
        min_score, rules = self.settings.min_score, self.model.card.search.events
        builder = EventBuilder(min_score, 0, rules, recording.source)
        news = [
            item
            for r in self._stored(recording, outcome)
            for item in builder.update(r.time_s, r.step_s, r.detections, r.impressions)
        ]
        events = [event for state, event in news + builder.finish() if state == "end"]
        outcome.events = sorted(events, key=lambda event: (event.start_s, event.number))
        # Only an event that the search did not take for one needs the video again.
        if unseen := [event for event in events if not outcome.take_of(event)]:
            self._photograph(recording, outcome, unseen)

    def _photograph(self, recording: Recording, outcome: Outcome, events: list[Event]) -> None:
        portraits = Portraits(
            self.results.folder, f"{recording.key}-again", self.settings.min_score / 2
        )
        tracks = np.array([event.track for event in events])
        starts, ends = np.array([(event.start_s, event.end_s) for event in events]).T
        ends = np.minimum(ends, starts + 2 * CELLS * CELL_S)
        for frame, found in self.replay(recording, outcome, list(zip(starts, ends, strict=True))):
            wanted = tracks[(starts <= frame.time_s) & (frame.time_s <= ends)]
            portraits.update(frame, found[np.isin(found.tracks, wanted)])
        outcome.takes = outcome.takes + portraits.takes()
