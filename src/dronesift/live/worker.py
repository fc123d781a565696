"""One camera's process: connect, decode, search, and connect again."""

import os
import queue
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from multiprocessing.connection import Connection
from pathlib import Path

import av
import numpy as np

from dronesift.archive.masks import drawn_masks
from dronesift.archive.results import Results
from dronesift.archive.run import finished_model
from dronesift.common.errors import DronesiftError
from dronesift.common.files import Stamp, stamp_of
from dronesift.events.zones import Mask, hidden_share
from dronesift.inference.stream import Stream
from dronesift.live.clips import Past
from dronesift.live.folders import RecorderFolder
from dronesift.live.health import FROZEN, FROZEN_S, PictureCheck
from dronesift.live.news import Finished, Heartbeat, News, Note, Skipped, Status
from dronesift.live.pace import HOPELESS_S, Pace
from dronesift.live.packets import CameraDown, Codec, Packet
from dronesift.live.session import Session
from dronesift.live.settings import Camera
from dronesift.live.streams import NetworkStream
from dronesift.models.card import StoredModel
from dronesift.video.clock import Clock
from dronesift.video.depth import Stretch
from dronesift.video.frame import Frame
from dronesift.video.pixels import upright_pixels
from dronesift.video.writer import TICK

FIRST_RETRY_S, MAX_RETRY_S, STEADY_S = 0.5, 10.0, 30.0
NO_PICTURE_S = 15.0  # of packets that decode to nothing
PAUSE_S = 1.0  # between two frames, that counts as time not watched
HEARTBEAT_S = 1.0
STARTING = "it is being connected"


def work(camera: Camera, folder: Path, done_ns: int | None, parent: Connection) -> None:
    """It stops when the parent says so, and dies when the parent does."""
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, signal.SIG_IGN)
    stop, unsent = threading.Event(), queue.SimpleQueue[News | None]()

    def listen() -> None:
        with suppress(EOFError, OSError):
            while parent.recv():
                stop.set()
        os._exit(1)

    def send() -> None:  # on a thread, so that a busy parent never holds up the camera
        with suppress(OSError):
            while (news := unsent.get()) is not None:
                parent.send(news)

    threading.Thread(target=listen, daemon=True).start()
    (sender := threading.Thread(target=send, daemon=True)).start()
    try:
        Watcher(camera, Results(folder), done_ns, stop, unsent.put).run()
    finally:
        unsent.put(None)
        sender.join()


class Watcher:
    def __init__(
        self,
        camera: Camera,
        results: Results,
        done_ns: int | None,
        stop: threading.Event,
        tell: Callable[[News], None],
    ) -> None:
        self.camera, self.results, self._stop, self._tell = camera, results, stop, tell
        self.model, self.min_score = finished_model(camera.model, camera.min_score)
        self._source = (
            RecorderFolder(camera.source, results.folder, stop, done_ns, self._file_is_done)
            if isinstance(camera.source, Path)
            else NetworkStream(camera.source, stop)
        )
        self._check, self._why = PictureCheck(), STARTING
        self._seen_s = self._beat_s = time.time()  # on the wall's clock
        self._masks = camera.masks
        self._masks_stamp: Stamp = None
        self._session: Session | None = None

    def run(self) -> None:
        _warm_up(self.model)
        retry_s = FIRST_RETRY_S
        while not self._stop.is_set():
            started = time.monotonic()
            try:
                with closing(self._source.packets()) as packets:
                    self._watch(packets)
            except CameraDown as down:
                self._end_session()
                self._set_status(str(down), self._seen_s)
            if time.monotonic() - started > STEADY_S:
                retry_s = FIRST_RETRY_S
            self._stop.wait(retry_s)
            retry_s = min(2 * retry_s, MAX_RETRY_S)
        self._end_session()

    def _watch(self, packets: Iterator[Packet]) -> None:
        pace, clock, stretch, frames = Pace(), Clock(1 / 25), Stretch(), 0
        first_s = last_s = None
        for picture, wall_s in self._pictures(packets):
            time_s = float((picture.pts or 0) * TICK)
            if last_s is not None and time_s <= last_s:
                continue
            if pace.update(time_s, self._source.late_s):
                self._tell(Note(_pace_in_words(pace.rate)))
            if not pace.wants(time_s):
                continue
            clock.advance(time_s)
            frame = Frame(frames, time_s, upright_pixels(picture, stretch, time_s))
            if last_s is not None and time_s - last_s > PAUSE_S and not self._why:
                why = "frames were lost, or the machine could not keep up"
                self._tell(Skipped(why, wall_s - (time_s - last_s), wall_s))
            first_s, last_s, frames = time_s if first_s is None else first_s, time_s, frames + 1
            self._search(frame, wall_s)
            why, for_s = self._fault(frame, clock.step) or ("", 0)
            self._set_status(why, wall_s - for_s)
            # An encoder that has hung may come back for a new connection.
            if (
                why == FROZEN
                and time_s - first_s > 2 * FROZEN_S
                and isinstance(self._source, NetworkStream)
            ):
                raise CameraDown(why)

    def _pictures(self, packets: Iterator[Packet]) -> Iterator[tuple[av.VideoFrame, float]]:
        """Each with the time on the wall. Every packet is stored, even if it cannot be decoded."""
        codec, decoder, dropping, shown_s = None, None, False, None
        for packet in packets:
            if packet.codec is not codec or not decoder:
                self._end_session()
                codec, decoder, self._past = packet.codec, _decoder(packet.codec), Past()
            self._past.add(packet)
            if self._session:
                self._session.store(packet)
            dropping = self._source.late_s > HOPELESS_S or (dropping and not packet.is_key)
            shown_s = packet.shown_s if shown_s is None else shown_s
            with suppress(av.FFmpegError):  # as for all before the first keyframe
                for picture in () if dropping else decoder.decode(packet.for_ffmpeg()):
                    shown_s = float((picture.pts or 0) * TICK)
                    yield picture, packet.wall_s - (packet.shown_s - shown_s)
            if packet.shown_s - shown_s > NO_PICTURE_S:
                raise CameraDown(
                    "the machine cannot keep up" if dropping else "its video cannot be decoded"
                )

    def _search(self, frame: Frame, wall_s: float) -> None:
        if self._session and self._session.video and self._session.video.size != frame.size:
            self._end_session()
            self._tell(Note(f"its picture is now {frame.width}x{frame.height}"))
        if not self._session:
            self._session = Session(
                self.camera.name, self.model, self.min_score, self.results, self._past, self._tell
            )
            self._beat_s = 0
        if abs(wall_s - self._beat_s) >= HEARTBEAT_S:
            self._beat_s, self._session.stream.masks = wall_s, self._current_masks()
            self._tell(Heartbeat(wall_s, self._source.late_s))
        self._session.push(frame, wall_s)
        self._seen_s = wall_s

    def _fault(self, frame: Frame, step_s: float) -> tuple[str, float] | None:
        if self._masks and hidden_share(self._masks, frame.size) == 1:
            return "what is ignored hides its whole picture", 0
        if step_s > 1 / self.model.card.search.min_fps:
            return "its frame rate is too low", 0
        return self._check.fault(frame, step_s)

    def _current_masks(self) -> tuple[Mask, ...]:
        """Those that are drawn in `review` take effect at once."""
        if (stamp := stamp_of(self.results.masks)) != self._masks_stamp:
            self._masks_stamp, name = stamp, self.camera.name
            try:
                drawn = (mask for mask in drawn_masks(self.results) if mask.covers(name, name))
                self._masks = (*self.camera.masks, *drawn)
            except (DronesiftError, OSError) as error:
                self._tell(Note(str(error)))
        return self._masks

    def _set_status(self, why: str, wall_s: float) -> None:
        if bool(why) != bool(self._why) or self._why == STARTING:
            self._tell(Status(why, wall_s))
        self._why = why

    def _end_session(self) -> None:
        if self._session:
            self._session.close()
        self._session = None

    def _file_is_done(self, changed_ns: int, fault: str | None) -> None:
        if fault:
            self._tell(Skipped(fault, min(self._seen_s, changed_ns / 1e9), changed_ns / 1e9))
        self._tell(Finished(changed_ns))


def _decoder(codec: Codec) -> av.VideoCodecContext:
    decoder = av.CodecContext.create(codec.name, "r")
    assert isinstance(decoder, av.VideoCodecContext)
    decoder.extradata = codec.extradata
    decoder.thread_count = 1  # more would each hold a frame back
    return decoder


def _warm_up(model: StoredModel) -> None:
    """Kernels load on first use, which would make the first seconds late."""
    pictures = np.random.default_rng(0).integers(100, 110, (1, 192, 128), np.uint8).repeat(20, 0)
    for number, picture in enumerate(pictures):
        picture[60:66, 30 + 3 * number :][:, :12] = 20
    videos = (av.VideoFrame.from_ndarray(picture, "yuv420p") for picture in pictures)
    frames = (Frame(n, n / 25, upright_pixels(v, Stretch(), 0)) for n, v in enumerate(videos))
    for _ in Stream(model).run(frames):
        pass


def _pace_in_words(rate: float) -> str:
    if rate == np.inf:
        return "every frame is looked at again"
    return f"the machine cannot keep up, so it looks at about {rate:g} frames a second"
