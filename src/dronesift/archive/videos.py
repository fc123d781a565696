"""Videos of what a scan found, from a second pass that runs no model."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import groupby
from typing import Any

import cv2
import numpy as np
import pyarrow.parquet as pq

from dronesift.archive.recordings import Recording
from dronesift.archive.results import Results
from dronesift.boxes import XYWH, Array
from dronesift.motion.flights import Flight
from dronesift.report.drawing import FOUND, WHITE, outline, write_on
from dronesift.video.decoder import Decoder
from dronesift.video.frame import Frame
from dronesift.video.writer import video_writer

LEAD_S, MAX_CLIP_S = 1.0, 20.0
CLIP_VIEW, CLIP_ZOOM = (320, 240), 2

Rows = list[dict[str, Any]]


def write_videos(results: Results, job: tuple[Recording, list[Flight | None]]) -> None:
    """A clip that follows each flight; for None, the whole recording with every box."""
    recording, wanted = job
    outcome = results.outcome(recording)
    fps = max(round(outcome.frames / (outcome.length_s - outcome.skipped_s)), 1)
    waiting = sorted(wanted, key=lambda flight: _span(flight)[0])
    rolling: dict[Flight | None, tuple[ExitStack, Callable[[Array], None]]] = {}
    with ExitStack() as everything:
        for frame, rows in _with_detections(results, recording):
            while waiting and _span(waiting[0])[0] <= frame.time_s:
                flight, own = waiting.pop(0), everything.enter_context(ExitStack())
                path = results.video(recording, flight.number if flight else None)
                rolling[flight] = own, own.enter_context(video_writer(path, fps))
            for flight, (own, write) in list(rolling.items()):
                write(_followed(frame, rows, flight) if flight else _whole(frame, rows))
                if frame.time_s >= _span(flight)[1]:
                    own.close()
                    del rolling[flight]
            if not waiting and not rolling:
                return


def _span(flight: Flight | None) -> tuple[float, float]:
    if not flight:
        return 0, math.inf
    return flight.start_s - LEAD_S, min(flight.end_s + LEAD_S, flight.start_s + MAX_CLIP_S)


def _with_detections(results: Results, recording: Recording) -> Iterator[tuple[Frame, Rows]]:
    with results.detections(recording).open("rb") as file:
        rows = (
            row for batch in pq.ParquetFile(file).iter_batches(4096) for row in batch.to_pylist()
        )
        by_frame = ((index, list(here)) for index, here in groupby(rows, lambda row: row["frame"]))
        index, here = next(by_frame, (-1, []))
        for frame in Decoder(recording.path):
            yield frame, here if frame.index == index else []
            if frame.index == index:
                index, here = next(by_frame, (-1, []))


def _whole(frame: Frame, rows: Rows) -> Array:
    picture = np.ascontiguousarray(frame.rgb().transpose(1, 2, 0))
    return _marked(picture, frame.time_s, rows, (0, 0), 1)


def _followed(frame: Frame, rows: Rows, flight: Flight) -> Array:
    times, *axes = zip(*flight.path, strict=True)
    centre = np.array([np.interp(frame.time_s, times, axis) for axis in axes])
    left, top, width, height = region = frame.region_around(centre, CLIP_VIEW)
    view = frame.rgb(region).transpose(1, 2, 0)
    picture = cv2.resize(view, (CLIP_ZOOM * width, CLIP_ZOOM * height))
    own = [row for row in rows if row["flight"] == flight.number]
    return _marked(picture, frame.time_s, own, (left, top), CLIP_ZOOM)


def _marked(picture: Array, time_s: float, rows: Rows, corner: tuple[int, int], zoom: int) -> Array:
    for row in rows:
        box = np.subtract([row[name] for name in XYWH], (*corner, 0, 0)) * zoom
        outline(picture, box, FOUND)
        write_on(picture, f"{row['label']} {row['score']:.2f}", int(box[0]), int(box[1]) - 6, FOUND)
    write_on(picture, f"{time_s:.2f} s", 4, 14, WHITE)
    return picture
