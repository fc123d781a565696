"""A recording is searched in pieces, so that it can resume, and so that workers can share it.

A run is an unbroken pass of the stream, which leaves a piece every so often. One that starts in the
middle first warms up on the seconds before. Its tracks are known there as those of the run before.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pydantic import BaseModel

from dronesift.archive.outcome import Outcome
from dronesift.boxes import areas, intersections
from dronesift.common.files import replacing, write_text
from dronesift.inference.tables import boxes_of
from dronesift.video.containers import declared_seconds
from dronesift.video.excerpts import keyframe_before
from dronesift.video.keyframes import Keyframe

RUN_S, LEAST_RUN = 120.0, 0.25  # the last run is at least that share of the others
WARM_UP_S = 4.0
SEEK_S = 10  # between the keyframes that a finished recording keeps
SAME_BOX_IOU = 0.3
SUMMED = "frames", "searched_frames", "searched_share", "slow_s"


class Run(NamedTuple):
    start: Keyframe | None = None  # None for the video's own
    warm_up: Keyframe | None = None
    stop: int | None = None  # a frame. It ends at the first keyframe from there on

    @property
    def first(self) -> int:
        return self.start.frame if self.start else 0


def run_from(start: Keyframe | None, keyframes: Sequence[Keyframe], stop: int | None) -> Run:
    return Run(start, start and keyframe_before(start.time_s - WARM_UP_S, keyframes), stop)


class Piece(BaseModel):
    run: int  # the first frame of that
    first: int
    end: Keyframe | None = None  # the next piece's first; None at the end of the video
    bytes_read: int = 0
    outcome: Outcome


class Pieces:
    """Those of one recording, in a folder of their own."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def table(self, piece: Piece) -> Path:
        return self.folder / f"{piece.run}-{piece.first}.parquet"

    def keep(self, piece: Piece) -> None:
        write_text(self.table(piece).with_suffix(".json"), piece.model_dump_json())

    def read(self, masks: Sequence[str]) -> list[Piece]:
        """But for those that ignored what these masks do not."""
        pieces = (
            Piece.model_validate_json(path.read_bytes()) for path in self.folder.glob("*.json")
        )
        return [piece for piece in pieces if set(piece.outcome.masks) <= set(masks)]


def chain(pieces: Sequence[Piece], first: int = 0) -> list[Piece]:
    """The longest that goes on from that frame without a gap."""
    by_place, run = {(p.run, p.first): p for p in pieces}, first
    linked: list[Piece] = []
    while piece := by_place.get((run, first)) or by_place.get((first, first)):
        if linked and (end := linked[-1].end) and end.pts != piece.outcome.keyframes[0].pts:
            break  # the two runs did not count the frames alike
        linked.append(piece)
        if not piece.end:
            break
        run, first = piece.run, piece.end.frame
    return linked


def missing_runs(pieces: Sequence[Piece]) -> Iterator[Run]:
    first: int | None = 0
    while first is not None:
        done = chain(pieces, first)
        if done and not done[-1].end:
            return
        start = done[-1].end if done else None
        reached = start.frame if start else 0
        first = min((p.first for p in pieces if p.run == p.first > reached), default=None)
        keyframes = sorted(key for piece in pieces for key in piece.outcome.keyframes)
        yield run_from(start, keyframes, first)


def is_long(path: Path, stream: int) -> bool:
    return not stream and path.is_file() and declared_seconds(path) >= (1 + LEAST_RUN) * RUN_S


def divided(run: Run, keyframes: Sequence[Keyframe]) -> list[Run]:
    """At fixed times, so that the results are the same however many workers share a file."""
    if not keyframes:
        return [run]
    times = np.arange(RUN_S, keyframes[-1].time_s - LEAST_RUN * RUN_S, RUN_S).tolist()
    seams = sorted({key for time_s in times if (key := keyframe_before(time_s, keyframes))})
    starts = [run.start, *(key for key in seams if run.first < key.frame < (run.stop or np.inf))]
    stops = [*(key.frame for key in starts[1:] if key), run.stop]
    return [run_from(start, keyframes, stop) for start, stop in zip(starts, stops, strict=True)]


def assemble(store: Pieces, pieces: Sequence[Piece], out: Path) -> Outcome:
    """Write a whole chain's detections as one table, in which each track has one number."""
    numbering, takes = _Numbering(), []
    schema = pq.read_schema(store.table(pieces[0]))
    with (
        replacing(out) as scratch,
        scratch.open("wb") as file,
        pq.ParquetWriter(file, schema) as writer,
    ):
        for before, piece in pairwise([pieces[0], *pieces]):
            if before.run != piece.run:
                numbering.stitch(
                    *(_at_the_seam(store.table(p), piece.first) for p in (before, piece))
                )
            for table in row_groups(store.table(piece)):
                table = table.filter(pc.greater_equal(table["frame"], piece.first))
                tracks = pa.array(numbering.of(table["track"].to_pylist()), pa.int64())
                writer.write_table(
                    table.set_column(schema.get_field_index("track"), "track", tracks)
                )
            takes += [t._replace(track=numbering.of([t.track])[0]) for t in piece.outcome.takes]
    outcomes = [piece.outcome for piece in pieces]
    keyframes = {key.time_s // SEEK_S: key for each in outcomes for key in each.keyframes}
    return outcomes[-1].model_copy(
        update={name: sum(getattr(outcome, name) for outcome in outcomes) for name in SUMMED}
        | {
            "size": outcomes[0].size,
            "views": [outcomes[0].views[0], outcomes[-1].views[-1]],
            "longest_step_s": max(outcome.longest_step_s for outcome in outcomes),
            "masks": sorted({mask for outcome in outcomes for mask in outcome.masks}),
            "head": outcomes[0].head if len({outcome.head for outcome in outcomes}) == 1 else "",
            "keyframes": list(keyframes.values()),
            "takes": takes,
            "detections": out.name,
        }
    )


def row_groups(path: Path) -> Iterator[pa.Table]:
    with path.open("rb") as file:
        table = pq.ParquetFile(file, pre_buffer=False)
        for group in range(table.num_row_groups):
            yield table.read_row_group(group, use_threads=False)


def _at_the_seam(path: Path, seam: int) -> pa.Table:
    with path.open("rb") as file:
        return pq.read_table(file, filters=pc.field("frame") < seam)


class _Numbering:
    """Each run counts its tracks from 0."""

    def __init__(self) -> None:
        self._offset = self._highest = 0
        self._known: dict[int, int] = {}

    def of(self, tracks: list[int]) -> list[int]:
        numbers = [self._known.get(track, track + self._offset) for track in tracks]
        self._highest = max([self._highest, *numbers])
        return numbers

    def stitch(self, before: pa.Table, after: pa.Table) -> None:
        """Both are of the frames before a seam. Tracks pair up by their latest shared box."""
        known: dict[int, int] = {}
        frames = [table["frame"].to_numpy() for table in (before, after)]
        for frame in np.intersect1d(*frames)[::-1]:
            old, new = (t.filter(f == frame) for t, f in zip((before, after), frames, strict=True))
            a, b = boxes_of(old), boxes_of(new)
            shared = intersections(a, b)
            overlap = shared / (areas(a)[:, None] + areas(b) - shared)
            numbers, tracks = self.of(old["track"].to_pylist()), new["track"].to_pylist()
            for row, column in sorted(
                np.argwhere(overlap >= SAME_BOX_IOU).tolist(), key=lambda at: -overlap[*at]
            ):
                if tracks[column] not in known and numbers[row] not in known.values():
                    known[tracks[column]] = numbers[row]
        self._known, self._offset = known, self._highest + 1
