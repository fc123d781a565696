"""Make an event of a drone that a person has clicked on, by searching just that place and time."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dronesift.archive.catalogue import Entry, Leg, Video
from dronesift.archive.results import Results
from dronesift.archive.search import detections_writer
from dronesift.boxes import Array
from dronesift.classes import TARGET
from dronesift.common.errors import DronesiftError
from dronesift.common.files import digest
from dronesift.detections import Detections
from dronesift.events.builder import EventBuilder
from dronesift.inference.stream import Result, Stream
from dronesift.models.card import StoredModel, load_model
from dronesift.report.portraits import Portraits
from dronesift.video.excerpts import frames_in
from dronesift.video.frame import Frame
from dronesift.video.pixels import RgbPixels

REACH_S = 1.5  # each way
VIEW = 320, 320
SLIP_PX, SLIP_S = 16, 0.2  # of a click
PLAIN_BOX_PX = 24  # where the detector sees nothing at all


def missed_drone(
    results: Results, video: Video, time_s: float, place: tuple[float, float]
) -> Entry:
    span = time_s - REACH_S, time_s + REACH_S
    frames = list(frames_in([span], video.path(results.folder), video.stream, video.keyframes))
    if not frames:
        raise DronesiftError(f"{video.file}: has no picture at {time_s:.1f} s.")
    shown = max(
        (f for f in frames if f.time_s <= time_s + 1e-3), key=lambda f: f.time_s, default=frames[0]
    )
    frames = [frame for frame in frames if frame.size == shown.size]
    model = load_model(results.model) if results.model.exists() else None
    found = _followed(model, frames, shown, np.array(place)) if model else []
    found = found or [
        _plain_box(model.card.classes if model else (TARGET,), shown, np.array(place))
    ]

    name = f"missed-{digest(video.source, shown.index, [round(n) for n in place])[:12]}"
    builder, portraits = EventBuilder(0, 0), Portraits(results.folder, name, 0)
    by_index = {frame.index: frame for frame in frames}
    with detections_writer(results.state / f"{name}.parquet", found[0].detections.classes) as write:
        for result in found:
            write(result)
            builder.update(result.time_s, result.step_s, result.detections, result.impressions)
            portraits.update(by_index[result.frame], result.detections)
    event = builder.event_of(found[-1].detections.tracks[0])
    leg = Leg(video.source, f"{name}.parquet", event.track, event.start_s, event.end_s)
    network = model.features_digest if model else ""
    changes = {"id": name, "label": TARGET, "network": network, "current": False}
    return Entry.of(event, [leg], portraits.takes()[-1].name).model_copy(update=changes)


def _followed(
    model: StoredModel, frames: Sequence[Frame], shown: Frame, place: Array
) -> list[Result]:
    """The frames of the track that is under the click, however faint. No gate stands in the way."""
    region = shown.region_around(place, VIEW)
    views = (Frame(f.index, f.time_s, RgbPixels(f.rgb(region).transpose(1, 2, 0))) for f in frames)
    search = model.card.search.model_copy(update={"gate": False})
    everything = model.card.thresholds and model.card.thresholds.model_copy(update={"score": 0})
    results = [
        replace(
            r,
            detections=replace(
                r.detections, boxes=r.detections.boxes + np.array([*region[:2], 0, 0])
            ),
        )
        for r in Stream(model.with_card(search=search, thresholds=everything)).run(views)
    ]
    votes: Counter[int] = Counter()
    for found in (r.detections for r in results if abs(r.time_s - shown.time_s) <= SLIP_S):
        for track, centre, box, objectness in zip(
            found.tracks.tolist(), found.centres, found.boxes, found.objectness, strict=True
        ):
            if math.dist(centre, place) <= max(SLIP_PX, box[2:].max() / 2):
                votes[track] += objectness
    if not votes:
        return []
    track = votes.most_common(1)[0][0]
    own = (replace(r, detections=r.detections[r.detections.tracks == track]) for r in results)
    return [result for result in own if result.detections]


def _plain_box(classes: tuple[str, ...], frame: Frame, place: Array) -> Result:
    box = np.array([[*(place - PLAIN_BOX_PX / 2), PLAIN_BOX_PX, PLAIN_BOX_PX]])
    found = Detections.untracked(
        classes, box, np.ones(1), np.array([[n == TARGET for n in classes]], float)
    )
    return Result(frame.index, frame.time_s, 0, True, found, {})
