"""Videos of what a scan found, from a second pass that runs no model."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path

import av
import cv2
import numpy as np

from dronesift.archive.events import Flight
from dronesift.archive.one_file import BAD_PICTURES, Scanner
from dronesift.archive.outcome import Outcome
from dronesift.archive.recordings import Recording
from dronesift.boxes import Array
from dronesift.detections import Detections
from dronesift.events.event import Event
from dronesift.report.drawing import FOUND, WHITE, outline, write_on
from dronesift.video.decoder import UnreadableVideo
from dronesift.video.frame import Frame
from dronesift.video.writer import video_writer

LEAD_S, MAX_CLIP_S = 1.0, 20.0
CLIP_VIEW, CLIP_ZOOM = (320, 240), 2

Job = tuple[Recording, dict[Path, Event | None]]  # None is the whole recording, with every box


def missing_videos(
    scanner: Scanner,
    outcomes: Mapping[Recording, Outcome],
    flights: list[Flight],
    annotate: bool,
) -> list[Job]:
    results, wanted = scanner.results, defaultdict[Recording, dict[Path, Event | None]](dict)
    for recording, _, leg, _ in (flight.best for flight in flights):
        if not (path := results.clip(recording, leg)).exists():
            wanted[recording][path] = leg
    for recording, outcome in outcomes.items() if annotate else ():
        if (
            outcome.frames
            and not (path := results.annotated(recording, scanner.events_key(recording))).exists()
        ):
            wanted[recording][path] = None
    return list(wanted.items())


def write_videos(scanner: Scanner, job: Job) -> str | None:
    """Returns why they could not be written, which is no reason to withhold the results."""
    try:
        _write_videos(scanner, *job)
    except (UnreadableVideo, av.FFmpegError, *BAD_PICTURES) as error:
        why = error.why if isinstance(error, UnreadableVideo) else error
        return f"{job[0].file}: no video of its results could be written ({why})."
    return None


def _write_videos(scanner: Scanner, recording: Recording, wanted: dict[Path, Event | None]) -> None:
    outcome = scanner.results.outcome(recording)
    fps = max(round(outcome.frames / (outcome.length_s - outcome.skipped_s)), 1)
    waiting = sorted(wanted, key=lambda path: _span(wanted[path])[0])
    rolling: dict[Event | None, tuple[ExitStack, Callable[[Array], None]]] = {}
    with ExitStack() as everything:
        for frame, found in scanner.replay(recording, outcome, list(map(_span, wanted.values()))):
            found = found[found.scores >= scanner.settings.min_score]
            while waiting and _span(wanted[waiting[0]])[0] <= frame.time_s:
                path, own = waiting.pop(0), everything.enter_context(ExitStack())
                rolling[wanted[path]] = own, own.enter_context(video_writer(path, fps))
            for event, (own, write) in list(rolling.items()):
                if frame.time_s <= _span(event)[1]:
                    write(_followed(frame, found, event) if event else _whole(frame, found))
                else:
                    own.close()
                    del rolling[event]


def _span(event: Event | None) -> tuple[float, float]:
    if not event:
        return 0, math.inf
    return event.start_s - LEAD_S, min(event.end_s + LEAD_S, event.start_s + MAX_CLIP_S)


def _whole(frame: Frame, found: Detections) -> Array:
    picture = cv2.merge(list(frame.rgb()))
    return _marked(picture, frame.time_s, found, (0, 0), 1)


def _followed(frame: Frame, found: Detections, event: Event) -> Array:
    times, *axes = zip(*event.path, strict=True)
    centre = np.array([np.interp(frame.time_s, times, axis) for axis in axes])
    left, top, width, height = region = frame.region_around(centre, CLIP_VIEW)
    view = frame.rgb(region).transpose(1, 2, 0)
    picture = cv2.resize(view, (CLIP_ZOOM * width, CLIP_ZOOM * height))
    own = found[found.tracks == event.track]
    return _marked(picture, frame.time_s, own, (left, top), CLIP_ZOOM)


def _marked(
    picture: Array, time_s: float, found: Detections, corner: tuple[int, int], zoom: int
) -> Array:
    for box, label, score in zip(found.boxes, found.labels, found.scores, strict=True):
        box = (box - (*corner, 0, 0)) * zoom
        outline(picture, box, FOUND)
        write_on(picture, f"{label} {score:.2f}", int(box[0]), int(box[1]) - 6, FOUND)
    write_on(picture, f"{time_s:.2f} s", 4, 14, WHITE)
    return picture
