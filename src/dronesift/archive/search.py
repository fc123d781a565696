"""Search one recording, in memory that does not grow with its length.

This is the slow part of a scan, and its results are kept for as long as this code is the same.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import pyarrow.parquet as pq

from dronesift.archive.outcome import Outcome
from dronesift.boxes import Array
from dronesift.common.files import replacing
from dronesift.events.zones import Mask, outside
from dronesift.inference.stream import Result, Stream
from dronesift.inference.tables import object_table, results_of
from dronesift.models.card import StoredModel
from dronesift.video.decoder import Decoder
from dronesift.video.frame import Frame

ROW_GROUP_FRAMES = 2000
VIEW = 24, 16


class FileSearch:
    """Iterate once, for each frame with its result. `outcome` is final after that."""

    def __init__(
        self, model: StoredModel, masks: Sequence[Mask], decoder: Decoder, out: Path
    ) -> None:
        """The detections go to `out`, a Parquet file."""
        self.model, self.masks, self.decoder, self.out = model, masks, decoder, out
        self.outcome = Outcome(status="ok")
        self._waiting: deque[Frame] = deque()  # for their results
        self._slow_s = self._longest_step_s = 0.0

    def __iter__(self) -> Iterator[tuple[Frame, Result]]:
        classes, unwritten = self.model.card.classes, []
        with (
            replacing(self.out) as scratch,
            scratch.open("wb") as file,
            pq.ParquetWriter(file, object_table([], classes).schema) as writer,
        ):
            for result in Stream(self.model).run(self._frames()):
                frame = self._waiting.popleft()
                self._count(frame, result)
                if self.masks:
                    result = replace(result, detections=outside(self.masks, result.detections))
                yield frame, result
                if result.detections:
                    unwritten.append(result)
                if len(unwritten) == ROW_GROUP_FRAMES:
                    writer.write_table(object_table(unwritten, classes))
                    unwritten = []
            writer.write_table(object_table(unwritten, classes))
        self._conclude(frame)

    def _frames(self) -> Iterator[Frame]:
        for frame in self.decoder:
            if (step_s := self.decoder.step_s) > 1 / self.model.card.search.min_fps:
                self._slow_s += step_s
                self._longest_step_s = max(self._longest_step_s, step_s)
            self._waiting.append(frame)
            yield frame

    def _count(self, frame: Frame, result: Result) -> None:
        outcome, share = self.outcome, result.measures["searched_share"]
        if not outcome.frames:
            outcome.size, outcome.views = frame.size, [_view(frame)]
        outcome.frames += 1
        outcome.searched_frames += share > 0
        outcome.searched_share += share

    def _conclude(self, last: Frame) -> None:
        outcome, decoder = self.outcome, self.decoder
        outcome.views.append(_view(last))
        outcome.length_s = last.time_s + decoder.step_s
        outcome.skipped_s, outcome.lost_s = decoder.skipped_s, decoder.lost_s
        outcome.streams, outcome.guessed_fps = decoder.streams, decoder.guessed_fps
        outcome.damaged, reasons = bool(decoder.damage), decoder.damage[:3]
        if self._slow_s:
            reasons.append(
                f"the frame rate is too low: {1 / self._longest_step_s:.2g} fps for "
                f"{self._slow_s:.0f} s, so a drone can cross the picture unseen"
            )
            outcome.cure = "Watch it, and record at 2 fps or more."
        if reasons:
            outcome.status, outcome.why = "partial", "; ".join(reasons)


def stored_results(path: Path, classes: tuple[str, ...]) -> Iterator[Result]:
    """What a `FileSearch` wrote, for the frames that had anything."""
    with path.open("rb") as file:
        table = pq.ParquetFile(file, pre_buffer=False)
        for group in range(table.num_row_groups):
            yield from results_of(table.read_row_group(group, use_threads=False), classes)


def _view(frame: Frame) -> list[int]:
    view: Array = cv2.resize(frame.pixels.luma, VIEW, interpolation=cv2.INTER_AREA)
    return view.ravel().tolist()
