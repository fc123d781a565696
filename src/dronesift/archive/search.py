"""Search a recording, or a run of it, in memory that does not grow with its length.

This is the slow part of a scan, and its results are kept for as long as this code is the same.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Protocol

import cv2
import pyarrow as pa
import pyarrow.parquet as pq

from dronesift.archive.outcome import Outcome
from dronesift.archive.pieces import Piece, Pieces, Run
from dronesift.boxes import Array
from dronesift.common.files import replacing
from dronesift.detections import Detections
from dronesift.events.event import Take
from dronesift.events.zones import Mask, names_of
from dronesift.inference.stream import Result, Stream
from dronesift.inference.tables import object_table
from dronesift.models.card import StoredModel
from dronesift.video.decoder import Decoder
from dronesift.video.frame import Frame
from dronesift.video.keyframes import Keyframe

PIECE_S = 15.0  # at least: a piece ends at a keyframe
KEYFRAME_S = 2.0  # at least, between those that a piece keeps, to warm up from
ROW_GROUP_FRAMES = 2000
VIEW = 24, 16

Step = tuple[Frame, Result, Keyframe | None]


class Photographer(Protocol):
    def update(self, frame: Frame, found: Detections) -> None: ...

    def takes(self) -> list[Take]: ...


class CannotStartThere(Exception):
    """The seconds before a run do not decode cleanly on their own."""


class FileSearch:
    def __init__(
        self,
        model: StoredModel,
        masks: tuple[Mask, ...],
        decoder: Decoder,
        store: Pieces,
        photographer: Photographer,
    ) -> None:
        """`decoder` starts where the run warms up."""
        self.model, self.masks, self.decoder = model, masks, decoder
        self.store, self.photographer = store, photographer
        self._blank = Outcome(status="ok", masks=names_of(masks), head=model.head_digest)

    def search(self, run: Run) -> bool:
        """Returns whether it has reached the video's end."""
        with closing(self._steps()) as steps:
            step: Step | None = next(steps)
            first = run.first
            while step and first < (run.stop or first + 1):
                piece = Piece(run=run.first, first=first, outcome=self._blank.model_copy(deep=True))
                with detections_writer(self.store.table(piece), self.model.card.classes) as write:
                    step = self._fill(piece, step, steps, write, run)
                piece.outcome.takes = self.photographer.takes()
                self.store.keep(piece)
                # Regions of many sizes leave holes in the heap. This hands those back.
                pa.system_memory_pool().release_unused()
                first = piece.end.frame if piece.end else first
        return step is None

    def _fill(
        self,
        piece: Piece,
        step: Step | None,
        steps: Iterator[Step],
        write: Callable[[Result], None],
        run: Run,
    ) -> Step | None:
        """Returns the first step of the next piece."""
        while step and step[0].index < piece.first:
            write(step[1])
            step = next(steps, None)
        if run.start and piece.first == run.first and not (step and _is_at(step[2], run.start)):
            raise CannotStartThere
        assert step
        outcome, start_s, read_from = piece.outcome, step[0].time_s, self.decoder.read_to
        outcome.size, outcome.views = step[0].size, [_view(step[0])]
        while step:
            frame, result, keyframe = step
            if (
                keyframe
                and outcome.frames
                and (frame.time_s - start_s >= PIECE_S or (run.stop and frame.index >= run.stop))
            ):
                piece.end = keyframe
                break
            self._count(outcome, step)
            write(result)
            self.photographer.update(frame, result.detections)
            step = next(steps, None)
        piece.bytes_read = self.decoder.read_to - read_from
        if not piece.end:
            self._conclude(outcome, frame)
        return step

    def _steps(self) -> Generator[Step, None, None]:
        waiting: deque[tuple[Frame, Keyframe | None]] = deque()  # for their results

        def noted(frames: Iterator[Frame]) -> Iterator[Frame]:
            for frame in frames:
                keyframe = self.decoder.keyframe
                waiting.append(
                    (frame, keyframe if keyframe and keyframe.frame == frame.index else None)
                )
                yield frame

        with closing(iter(self.decoder)) as frames:
            for result in Stream(self.model, masks=self.masks, clutter=True).run(noted(frames)):
                frame, keyframe = waiting.popleft()
                yield frame, result, keyframe

    def _count(self, outcome: Outcome, step: Step) -> None:
        _, result, keyframe = step
        share, kept = result.measures["searched_share"], outcome.keyframes
        outcome.frames += 1
        outcome.searched_frames += share > 0
        outcome.searched_share += share
        if result.step_s > 1 / self.model.card.search.min_fps:
            outcome.slow_s += result.step_s
            outcome.longest_step_s = max(outcome.longest_step_s, result.step_s)
        if keyframe and (not kept or keyframe.time_s - kept[-1].time_s >= KEYFRAME_S - 1e-3):
            kept.append(keyframe)

    def _conclude(self, outcome: Outcome, last: Frame) -> None:
        decoder = self.decoder
        outcome.views.append(_view(last))
        outcome.length_s = last.time_s + decoder.step_s
        outcome.skipped_s, outcome.lost_s = decoder.skipped_s, decoder.lost_s
        outcome.streams, outcome.guessed_fps = decoder.streams, decoder.guessed_fps
        outcome.damage, outcome.created = decoder.damage[:3], decoder.created


def judged(outcome: Outcome) -> Outcome:
    """Of a whole recording: with its status, and the reasons."""
    reasons, cure = list(outcome.damage), outcome.cure
    if outcome.slow_s:
        reasons.append(
            f"the frame rate is too low: {1 / outcome.longest_step_s:.2g} fps for "
            f"{outcome.slow_s:.0f} s, so a drone can cross the picture unseen"
        )
        cure = "Watch it, and record at 2 fps or more."
    status = "partial" if reasons else "ok"
    return outcome.model_copy(update={"status": status, "why": "; ".join(reasons), "cure": cure})


@contextmanager
def detections_writer(path: Path, classes: tuple[str, ...]) -> Iterator[Callable[[Result], None]]:
    unwritten: list[Result] = []

    def write(result: Result) -> None:
        if result.detections:
            unwritten.append(result)
        if len(unwritten) == ROW_GROUP_FRAMES:
            writer.write_table(object_table(unwritten, classes))
            unwritten.clear()

    with (
        replacing(path) as scratch,
        scratch.open("wb") as file,
        pq.ParquetWriter(file, object_table([], classes).schema) as writer,
    ):
        yield write
        writer.write_table(object_table(unwritten, classes))


def _is_at(reached: Keyframe | None, start: Keyframe) -> bool:
    return bool(reached and (reached.frame, reached.pts) == (start.frame, start.pts))


def _view(frame: Frame) -> list[int]:
    view: Array = cv2.resize(frame.pixels.luma, VIEW, interpolation=cv2.INTER_AREA)
    return view.ravel().tolist()
