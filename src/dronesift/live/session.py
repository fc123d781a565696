"""One unbroken stretch of one camera, at one size: frames in; events, pictures and clips out."""

import re
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from dronesift.archive.catalogue import Entry, Leg, Video, address_of
from dronesift.archive.results import Results
from dronesift.boxes import Array, Size
from dronesift.classes import ALARMS
from dronesift.common.files import digest
from dronesift.events import builder
from dronesift.events.event import Event, Take
from dronesift.events.settings import MIN_LENGTH_S
from dronesift.inference.stream import Result, Stream
from dronesift.live.clips import AFTER_S, KEPT_S, MAX_S, SHARED_S, Clip, Past
from dronesift.live.news import News, Note, Sighting
from dronesift.live.packets import Packet
from dronesift.models.card import StoredModel
from dronesift.report.drawing import FOUND, encoded, outline
from dronesift.report.portraits import MIN_VIEW_PX, SCENE_PX, ZOOM, Portraits, zoomed
from dronesift.video.frame import Frame


@dataclass
class _Recording:
    clip: Clip
    video: Video
    alarms: set[Event] = field(default_factory=set)
    until_s: float = 0


class Session:
    def __init__(
        self,
        camera: str,
        model: StoredModel,
        min_score: float,
        results: Results,
        past: Past,
        tell: Callable[[News], None],
    ) -> None:
        self.camera, self.model, self.results = camera, model, results
        self._min_score, self._past, self._tell = min_score, past, tell
        self.stream = Stream(model)
        self.video: Video | None = None
        self._waiting: deque[Frame] = deque()  # for their results
        self._recent: deque[Result] = deque()
        self._recordings: list[_Recording] = []
        self._alarms: dict[Event, tuple[_Recording | None, bytes]] = {}
        self._takes: dict[int, Take] = {}  # by track, while it has an event
        self._boxes: dict[int, Array] = {}

    def store(self, packet: Packet) -> None:
        for recording in self._recordings:
            recording.clip.add(packet)

    def push(self, frame: Frame, wall_s: float) -> None:
        """`wall_s` is when it was filmed."""
        self._wall_offset_s = wall_s - frame.time_s
        if not self.video:
            self._start(frame)
        self._waiting.append(frame)
        for result in self.stream.push(frame):
            self._take(self._waiting.popleft(), result)

    def close(self) -> None:
        if not self.video:
            return
        for result in self.stream.flush():
            self._take(self._waiting.popleft(), result)
        self._hear(self._builder.finish(), None)
        for recording in list(self._recordings):
            self._stop(recording)
        self._tell(self.video)

    def _start(self, frame: Frame) -> None:
        self._start_s, self.video = frame.time_s, self._video_from(frame.time_s, frame.size)
        self._builder = builder.EventBuilder(
            self._min_score, MIN_LENGTH_S, self.model.card.search.events, self.video.source
        )
        self._portraits = Portraits(self.results.folder, self.video.source, self._min_score)
        self._tell(self.video)

    def _video_from(self, time_s: float, size: Size, path: str = "") -> Video:
        start = datetime.fromtimestamp(time_s + self._wall_offset_s).astimezone()
        name = path or self.camera
        source = f"live-{digest(name, start.isoformat())}"
        return Video(
            source=source,
            file=name,
            clip=name.removesuffix(".mp4"),
            address=address_of(Path(path)) if path else "",
            size=size,
            camera=self.camera,
            start=start,
        )

    def _take(self, frame: Frame, result: Result) -> None:
        assert self.video
        found = result.detections
        self.video = self.video.model_copy(
            update={"length_s": round(frame.time_s - self._start_s, 3)}
        )
        self._boxes |= dict(zip(found.tracks.tolist(), found.boxes, strict=True))
        self._recent.append(result)
        while result.time_s - self._recent[0].time_s > KEPT_S:
            self._recent.popleft()
        for recording in list(self._recordings):
            recording.clip.add(result)
            is_over = not recording.alarms and result.time_s > recording.until_s
            if (
                is_over
                or not recording.clip.is_open
                or result.time_s - recording.clip.start_s > MAX_S
            ):
                self._stop(recording)
        self._saving(lambda: self._portraits.update(frame, found))
        self._hear(
            self._builder.update(result.time_s, result.step_s, found, result.impressions), frame
        )
        self._boxes = {t: box for t, box in self._boxes.items() if self._builder.is_open(t)}
        self._takes = {t: take for t, take in self._takes.items() if self._builder.is_open(t)}

    def _hear(self, news: list[builder.News], frame: Frame | None) -> None:
        if news:
            self._saving(lambda: self._takes.update((t.track, t) for t in self._portraits.takes()))
        for state, event in news:
            if state == "end":
                self._report(event, "end" if event in self._alarms else None)
                if recording := self._alarms.pop(event, (None,))[0]:
                    recording.alarms.discard(event)
                    recording.until_s = max(recording.until_s, event.end_s + AFTER_S)
            elif frame and event.label in ALARMS and event not in self._alarms:
                self._alarms[event] = (
                    self._record(event, frame),
                    _picture(frame, self._boxes[event.track]),
                )
                self._report(event, "start")

    def _report(self, event: Event, alert: Literal["start", "end"] | None) -> None:
        """An alarm's times are on its clip's clock, as a scan of that clip would give them."""
        assert self.video
        recording, jpeg = self._alarms.get(event, (None, b""))
        video, start_s = (
            (recording.video, recording.clip.start_s) if recording else (self.video, self._start_s)
        )
        shifted = replace(event, path=[(time_s - start_s, x, y) for time_s, x, y in event.path])
        leg = Leg(
            video.source, f"{video.source}.parquet", event.track, shifted.start_s, shifted.end_s
        )
        take = self._takes.get(event.track)
        entry = Entry.of(shifted, [leg], take.name if take else "")
        entry.network, entry.video, entry.is_open = (
            self.model.features_digest,
            video.file * bool(recording),
            alert == "start",
        )
        x, y, width, height = self._boxes[event.track].round(1).tolist()
        self._tell(Sighting(video, entry, alert, (x, y, width, height), jpeg))

    def _record(self, event: Event, frame: Frame) -> _Recording | None:
        """Alarms that come close together share a clip."""
        shared = [r for r in self._recordings if frame.time_s - r.clip.start_s < SHARED_S]
        if not shared and (packets := self._past.packets):
            start = datetime.fromtimestamp(packets[0].shown_s + self._wall_offset_s)
            camera = re.sub(r"[^A-Za-z0-9]+", "_", self.camera)
            path = f"clips/{camera}-{start:%Y%m%d-%H%M%S}-{event.id}.mp4"
            video = self._video_from(packets[0].shown_s, frame.size, path)
            detections = self.results.state / f"{video.source}.parquet"
            clip = Clip(self.results.folder / path, detections, packets[0], self.model.card.classes)
            clip.add(*packets, *self._recent)
            video.length_s = round(clip.end_s - clip.start_s, 3)
            self._recordings += (shared := [_Recording(clip, video)])
        if not shared or not shared[-1].clip.is_open:
            return None
        shared[-1].alarms.add(event)
        return shared[-1]

    def _stop(self, recording: _Recording) -> None:
        (clip := recording.clip).close()
        self._recordings.remove(recording)
        if clip.fault:
            self._tell(
                Note(f"a clip could not be written: {getattr(clip.fault, 'strerror', clip.fault)}")
            )
        if clip.end_s > clip.start_s:
            recording.video.length_s = round(clip.end_s - clip.start_s, 3)
            self._tell(recording.video)

    def _saving(self, write: Callable[[], None]) -> None:
        """A full disk must not stop an alarm."""
        try:
            write()
        except OSError as error:
            self._tell(Note(f"a picture could not be written: {error.strerror}"))


def _picture(frame: Frame, box: Array) -> bytes:
    """For an alert: a zoom, beside the whole scene."""
    scene = frame.shrunk(SCENE_PX)
    outline(scene, box * scene.shape[1] / frame.width + np.array([-3, -3, 6, 6]), FOUND)
    side = int(min(max(ZOOM * box[2:].max(), MIN_VIEW_PX), *frame.size))
    return encoded(cv2.hconcat([zoomed(frame, box, side, len(scene)), scene]), quality=75)
