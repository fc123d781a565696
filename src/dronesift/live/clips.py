"""A clip of each alarm, from before it began. Packets are copied, and not encoded again."""

from collections import deque
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import av

from dronesift.archive.search import detections_writer
from dronesift.inference.stream import Result
from dronesift.live.packets import Packet
from dronesift.video.writer import TICK

KEPT_S = 7.0  # at least, back to a keyframe. An alarm is known a second or two after it begins
MAX_KEPT_BYTES = 64 << 20
AFTER_S, SHARED_S, MAX_S = 2.0, 60.0, 180.0  # past its last alarm; open to new ones; in all


class Past:
    """The latest packets, from a keyframe on."""

    def __init__(self) -> None:
        self._groups: deque[list[Packet]] = deque()
        self._bytes = 0

    def add(self, packet: Packet) -> None:
        groups = self._groups
        if packet.is_key:
            groups.append([])
        if groups:
            groups[-1].append(packet)
            self._bytes += len(packet.data)
        while self._bytes > MAX_KEPT_BYTES or (
            len(groups) > 1 and packet.shown_s - groups[1][0].shown_s >= KEPT_S
        ):
            self._bytes -= sum(len(each.data) for each in groups.popleft())

    @property
    def packets(self) -> list[Packet]:
        return [packet for group in self._groups for packet in group]


class Clip:
    """A fragmented MP4, which plays up to wherever a kill or a full disk cuts it."""

    def __init__(
        self, path: Path, detections: Path, first: Packet, classes: tuple[str, ...]
    ) -> None:
        self.start_s = self.end_s = first.shown_s
        self.fault: Exception | None = None
        self.is_open, self._files = True, ExitStack()
        options = {
            "movflags": "frag_keyframe+delay_moov",
            "frag_duration": "500000",
            "flush_packets": "1",
        }
        try:
            path.parent.mkdir(exist_ok=True)
            self._note = self._files.enter_context(detections_writer(detections, classes))
            self._video = self._files.enter_context(av.open(str(path), "w", "mp4", options=options))
            self._stream = self._video.add_stream_from_template(first.codec.template, opaque=True)
            self._stream.time_base = TICK
        except (OSError, ValueError, av.FFmpegError) as error:
            self._fail(error)

    def add(self, *items: Packet | Result) -> None:
        for item in items:
            self._add(item)

    def _add(self, item: Packet | Result) -> None:
        try:
            if not self.is_open:
                return
            if isinstance(item, Packet):
                packet = item.for_ffmpeg(self.start_s)
                packet.stream = self._stream
                self._video.mux(packet)
                self.end_s = max(self.end_s, item.shown_s)
            elif item.time_s >= self.start_s:
                self._note(replace(item, time_s=item.time_s - self.start_s))
        except (OSError, av.FFmpegError) as error:
            self._fail(error)

    def close(self) -> None:
        self.is_open = False
        try:
            self._files.close()
        except (OSError, av.FFmpegError) as error:
            self.fault = self.fault or error

    def _fail(self, error: Exception) -> None:
        self.fault = error
        self.close()
