"""Bring one recording's results up to date, with no more work than that takes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from dronesift.archive.outcome import NOT_SCANNED, Outcome
from dronesift.archive.recordings import Recording, stamp_of
from dronesift.archive.results import Results
from dronesift.archive.search import FileSearch, stored_results
from dronesift.archive.settings import ScanSettings
from dronesift.common.errors import DronesiftError
from dronesift.common.parallel import thread_count
from dronesift.detections import Detections
from dronesift.events.builder import EventBuilder, News
from dronesift.events.event import Event
from dronesift.inference.stream import Result
from dronesift.models.card import StoredModel
from dronesift.report.drawing import write_picture
from dronesift.report.snapshot import Snapshot
from dronesift.video.decoder import Decoder, ThreadedDecodingFailed, UnreadableVideo
from dronesift.video.frame import Frame

RETAKE_GAIN = 0.1  # in score, for an event's picture to be taken again
CLEAR_PX = 24
BAD_PICTURES = cv2.error, ValueError, MemoryError  # as when they are of an absurd size


@dataclass(frozen=True)
class Scanner:
    """All that is the same for each recording of a scan. It goes to the workers."""

    model: StoredModel  # with the threshold lowered to the faintest score that is stored
    settings: ScanSettings
    results: Results
    events_key: str

    def scan(self, recording: Recording) -> None:
        """Whatever is wrong with the recording goes into its outcome, and stops no other."""
        if not (folder := self.results.folder).is_dir():
            raise DronesiftError(f"{folder}: a node lacks it. Mount it at one path on each.")
        outcome = self.results.outcome(recording)
        try:
            if outcome.frames:
                outcome.events = self._events_again(recording)
            else:
                try:
                    outcome = self._search(recording, thread_count())
                except ThreadedDecodingFailed:
                    outcome = self._search(recording, cores=1)
        except UnreadableVideo as error:
            outcome = Outcome(status="refused", why=error.why, streams=error.streams)
        except BAD_PICTURES as error:
            outcome = Outcome(status="refused", why=f"its pictures could not be searched: {error}")
        outcome.events_key = self.events_key
        self.results.keep(recording, outcome)

    def outcome(self, recording: Recording) -> Outcome:
        """Events from another threshold are no answer."""
        outcome = self.results.outcome(recording)
        if outcome.events_key != self.events_key:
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

    def stored(self, recording: Recording) -> Iterator[Result]:
        return stored_results(self.results.detections(recording), self.model.card.classes)

    def replay(self, recording: Recording) -> Iterator[tuple[Frame, Result]]:
        """Every frame, with its stored result. It decodes, and runs no model."""
        stored, nothing = self.stored(recording), Detections.empty(self.model.card.classes)
        result = next(stored, None)
        for frame in (decoder := Decoder(recording.path, stream=recording.stream)):
            if result and result.frame == frame.index:
                yield frame, result
                result = next(stored, None)
            else:
                yield frame, Result(frame.index, frame.time_s, decoder.step_s, True, nothing, {})

    def _search(self, recording: Recording, cores: int) -> Outcome:
        masks = [mask for mask in self.settings.ignore if mask.covers(recording.file)]
        decoder = Decoder(recording.path, cores, recording.stream)
        search = FileSearch(self.model, masks, decoder, self.results.detections(recording))
        search.outcome.events = self._events(recording, search)
        return search.outcome

    def _events_again(self, recording: Recording) -> list[Event]:
        """Only an event that a lower threshold brings to light needs the video, for its picture."""
        events = self._events(recording, ((None, result) for result in self.stored(recording)))
        if all(self.results.picture(recording, event).exists() for event in events):
            return events
        return self._events(recording, self.replay(recording))

    def _events(
        self, recording: Recording, frames: Iterable[tuple[Frame | None, Result]]
    ) -> list[Event]:
        """Of any length, since a short one at a file's end may be part of a long one."""
        min_score, rules = self.settings.min_score, self.model.card.search.events
        builder = EventBuilder(min_score, 0, rules, recording.source)
        events: list[Event] = []
        snapshots: dict[Event, Snapshot] = {}

        def keep(news: list[News]) -> None:
            for event in (event for state, event in news if state == "end"):
                events.append(event)
                if snapshot := snapshots.pop(event, None):
                    picture = snapshot.with_path([point[1:] for point in event.path])
                    write_picture(self.results.picture(recording, event), picture)

        for frame, result in frames:
            found = result.detections
            keep(builder.update(result.time_s, result.step_s, found, result.features))
            for row in np.flatnonzero(found.scores >= min_score).tolist() if frame else ():
                assert frame
                event, worth = builder.event_of(found.tracks[row]), _worth(frame, found, row)
                if event not in snapshots or worth > snapshots[event].score + RETAKE_GAIN:
                    snapshots[event] = Snapshot(frame, found.boxes[row], worth)
        keep(builder.finish())
        return sorted(events, key=lambda event: (event.start_s, event.number))


def _worth(frame: Frame, found: Detections, row: int) -> float:
    """As a picture of its event. Most flights are first seen at the edge, and half hidden."""
    x, y, width, height = found.boxes[row].tolist()
    clear = min(x, y, frame.width - x - width, frame.height - y - height) >= CLEAR_PX
    return float(found.scores[row]) / (1 if clear else 2)
