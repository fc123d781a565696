"""Scan one recording, in memory that does not grow with its length."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dronesift.archive.recordings import Outcome, Recording
from dronesift.archive.results import Results
from dronesift.boxes import Array, Detections
from dronesift.common.errors import DronesiftError
from dronesift.common.files import replacing
from dronesift.common.parallel import thread_count
from dronesift.common.settings import ScanSettings
from dronesift.inference.search import Result, detection_table
from dronesift.inference.stream import Stream
from dronesift.models.card import StoredModel
from dronesift.motion.flights import MAX_GAP_S, Flight, FlightLinker
from dronesift.report.drawing import write_picture
from dronesift.report.snapshot import Snapshot
from dronesift.video.decoder import Decoder, NeedsCare, UnreadableVideo
from dronesift.video.frame import Frame

ROW_GROUP_FRAMES = 2000
RETAKE_GAIN = 0.1  # in score, for a flight's picture to be taken again
CLEAR_PX = 24
VIEW = 24, 16
SCHEMA = detection_table([]).schema.append(pa.field("flight", pa.int64()))


def scan_file(
    model: StoredModel, settings: ScanSettings, results: Results, recording: Recording
) -> None:
    """Whatever is wrong with the recording goes into its outcome, and stops no other."""
    if not results.folder.is_dir():
        raise DronesiftError(f"{results.folder}: a node lacks it. Mount it at one path on each.")

    def attempt(cores: int) -> Outcome:
        return FileScan(model, settings, results, recording).run(Decoder(recording.path, cores))

    try:
        try:
            outcome = attempt(thread_count())
        except NeedsCare:
            outcome = attempt(cores=1)
    except UnreadableVideo as error:
        outcome = Outcome(status="refused", why=error.why)
    results.keep(recording, outcome)


class FileScan:
    def __init__(
        self, model: StoredModel, settings: ScanSettings, results: Results, recording: Recording
    ) -> None:
        self.settings, self.results, self.recording = settings, results, recording
        self._stream, self._linker = Stream(model), FlightLinker()
        masks = [mask.box for mask in settings.ignore if mask.covers(recording.file)]
        self._masks = np.array(masks, float).reshape(-1, 4)
        self._waiting: deque[Frame] = deque()  # for their results
        self._snapshots: dict[Flight, Snapshot] = {}
        self._outcome = Outcome(status="ok")

    def run(self, decoder: Decoder) -> Outcome:
        path = self.results.detections(self.recording)
        with (
            replacing(path) as scratch,
            scratch.open("wb") as file,
            pq.ParquetWriter(file, SCHEMA) as out,
        ):
            for table in self._tables(decoder):
                out.write_table(table)
        for flight in self._linker.ended():
            self._land(flight, at_the_end=True)
        outcome = self._outcome
        outcome.skipped_s, outcome.lost_s = decoder.skipped_s, decoder.lost_s
        if decoder.damage:
            outcome.status, outcome.why = "partial", "; ".join(decoder.damage[:3])
        return outcome

    def _tables(self, decoder: Decoder) -> Iterator[pa.Table]:
        found: list[Result] = []
        numbers: list[int] = []

        def table() -> pa.Table:
            return detection_table(found).append_column("flight", pa.array(numbers, pa.int64()))

        for result in self._stream.run(self._kept(decoder)):
            frame = self._waiting.popleft()
            self._count(result, frame)
            for flight in self._linker.ended(result.time_s):
                self._land(flight, at_the_end=False)
            if detections := self._unmasked(result.detections):
                flights = self._linker.update(result.time_s, decoder.step_s, detections)
                self._photograph(frame, detections, flights)
                found.append(replace(result, detections=detections))
                numbers += [flight.number for flight in flights]
            if len(found) == ROW_GROUP_FRAMES:
                yield table()
                found, numbers = [], []
        self._outcome.views.append(_view(frame))
        self._outcome.length_s = frame.time_s + decoder.step_s
        yield table()

    def _kept(self, decoder: Decoder) -> Iterator[Frame]:
        for frame in decoder:
            self._waiting.append(frame)
            yield frame

    def _count(self, result: Result, frame: Frame) -> None:
        outcome = self._outcome
        if not outcome.frames:
            outcome.size, outcome.views = (frame.width, frame.height), [_view(frame)]
        share = result.measures.get("searched_share", result.searched)
        outcome.frames += 1
        outcome.searched_frames += share > 0
        outcome.searched_share += share

    def _unmasked(self, found: Detections) -> Detections:
        if not (found and len(self._masks)):
            return found
        centres = (found.boxes[:, :2] + found.boxes[:, 2:] / 2)[:, None]
        low, size = self._masks[:, :2], self._masks[:, 2:]
        return found[~((centres >= low) & (centres < low + size)).all(2).any(1)]

    def _photograph(self, frame: Frame, found: Detections, flights: list[Flight]) -> None:
        for flight, box, score in zip(flights, found.boxes, found.scores.tolist(), strict=True):
            x, y, width, height = box.tolist()
            if min(x, y, frame.width - x - width, frame.height - y - height) < CLEAR_PX:
                score /= 2  # most flights are first seen at the edge, and half hidden
            taken = self._snapshots.get(flight)
            if not taken or score > taken.score + RETAKE_GAIN:
                self._snapshots[flight] = Snapshot(frame, box, score)

    def _land(self, flight: Flight, at_the_end: bool) -> None:
        """A short flight at either end of the file may be part of a long one."""
        snapshot = self._snapshots.pop(flight)
        if at_the_end or flight.start_s <= MAX_GAP_S or flight.seen_s >= self.settings.min_length_s:
            self._outcome.flights.append(flight)
            picture = snapshot.with_path([point[1:] for point in flight.path])
            write_picture(self.results.picture(self.recording, flight.number), picture)


def _view(frame: Frame) -> list[int]:
    view: Array = cv2.resize(frame.pixels.luma, VIEW, interpolation=cv2.INTER_AREA)
    return view.ravel().tolist()
