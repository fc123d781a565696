"""Decode a video file to its real end, and say what was wrong with it on the way."""

import heapq
import logging
import math
import os
import re
from collections.abc import Generator, Iterator
from fractions import Fraction
from itertools import dropwhile
from pathlib import Path
from typing import Any

import av

from dronesift.common.errors import DronesiftError
from dronesift.video.clock import Clock
from dronesift.video.containers import (
    BROADCAST,
    RAW_STREAMS,
    TS_PACKET_SIZES,
    kind_of,
    logged_errors,
    moving_pictures,
    open_container,
    unread_bytes,
)
from dronesift.video.depth import Stretch
from dronesift.video.frame import Frame
from dronesift.video.keyframes import Keyframe, has_display_times
from dronesift.video.pixels import upright_pixels

DECLARE_A_LENGTH = {"matroska", "flv", "asf", "mxf", "ivf", "rm"}  # for all their streams together
MAX_SIDE = 16384
MAX_SIGNS = 20
# Each thread holds a frame, so spare ones keep the cores decoding while the caller is busy.
THREADS_PER_CORE, MAX_THREADS = 4, 16
REORDER_PACKETS = 16  # the most that a picture can be shown after its packet
HARMLESS = re.compile(r"\bSEI\b|APP fields")  # cameras' private metadata, which holds no picture

logging.getLogger("libav").addHandler(logging.NullHandler())  # or decoding threads would print


class UnreadableVideo(DronesiftError):
    def __init__(self, path: Path, why: str, streams: int = 1) -> None:
        super().__init__(path, why, streams)
        self.path, self.why, self.streams = path, why, streams

    def __str__(self) -> str:
        return f"{self.path}: not a readable video ({self.why}). Export it from the recorder again."


class ThreadedDecodingFailed(Exception):
    """Decoding on several threads met damage, which they blur. Start again with one."""


class Decoder:
    """Iterate once for the frames. The public fields are final after that."""

    def __init__(
        self, path: Path, cores: int = 1, stream: int = 0, start: Keyframe | None = None
    ) -> None:
        """`stream` counts the file's video streams from 0."""
        self.path, self._stream, self._start = path, stream, start
        self.created = ""  # as the file's metadata has it
        self.keyframe: Keyframe | None = None  # the latest, while all before it is sound
        self._keys: dict[int | None, tuple[int, int]] = {}  # by pts: the packets before each
        self._shown = 0
        self.streams = 1
        self.guessed_fps: float | None = None  # where the file has no times
        self._stretch = Stretch()
        self.read_to = self._all_packets = 0  # in bytes, and of every stream
        self._end_s = 0.0  # of the stream that ends last
        self._threads = min(THREADS_PER_CORE * cores, MAX_THREADS) if cores > 1 else 1
        self.step_s = 0.0  # between frames, lately
        self.skipped_s = 0.0  # in jumps of its clock
        self.lost_s = 0.0  # to damage, as far as the file tells
        self.damage: list[str] = []
        self.intact_frames = 0  # leading frames that no damage can have touched or renumbered
        self._touched = False
        self._packets = self._hidden_packets = 0
        self._suspect_until = -1

    def __iter__(self) -> Generator[Frame, None, None]:
        with self._open() as container:
            streams = moving_pictures(container)
            self.streams = len(streams)
            if self._stream >= len(streams) or not (stream := streams[self._stream]).codec_context:
                raise self._refusal("it has no video stream that can be decoded")
            rate = float(stream.guessed_rate or stream.average_rate or 25)
            self.guessed_fps = rate if kind_of(container) in RAW_STREAMS else None
            self.created = container.metadata.get("creation_time", "")
            self.skipped_s = late_s = max(_start_s(stream) - _start_s(streams[0]), 0)
            clock, index = Clock(period=1 / rate), -1
            if start := self._start:
                clock, index = Clock(start.step_s), start.frame - 1
                self.skipped_s = start.skipped_s
            in_order, last_pts = has_display_times(container, stream), -math.inf
            for picture, stamp in self._threaded(container, stream):
                if start and not self._shown:
                    clock.resume(stamp or 0, start.time_s - late_s)
                skipped = clock.advance(stamp)
                if skipped and self._packets <= self._suspect_until:
                    self._note(f"packets are missing before {clock.now:.2f} s")
                # A jump in time is a recording gap in a sound file, and lost frames in a damaged.
                lost = skipped if self.damage else 0
                self.step_s = clock.step
                self.skipped_s += skipped * self.step_s
                self.lost_s += lost * self.step_s
                self._touched |= lost > 0
                self.intact_frames += not self._touched
                index += 1 + lost
                in_order &= picture.pts is not None and picture.pts > last_pts
                last_pts = picture.pts or 0
                if (before := self._keys.pop(picture.pts, None)) and in_order:
                    self._note_keyframe(index, late_s + clock.now, int(last_pts), before)
                self._shown += 1
                yield self._frame(picture, index, late_s + clock.now)
            if not self._shown:
                raise self._refusal(self.damage[0] if self.damage else "it holds no frames")
            shown_s = float(picture.duration * (stream.time_base or 0))
            self._check_end(container, stream, clock.stamp + shown_s, clock.step)

    def _note_keyframe(self, index: int, time_s: float, pts: int, before: tuple[int, int]) -> None:
        if not self.damage and self._shown >= before[0] - self._hidden_packets:
            self.keyframe = Keyframe(index, time_s, pts, self.step_s, self.skipped_s, *before)

    def _open(self) -> av.container.InputContainer:
        # A pipe would never end. Unlike pathlib's, this check raises nothing.
        if not os.path.isfile(self.path):  # noqa: PTH113
            raise self._refusal("it is gone, out of reach, or not a plain file")
        try:
            with logged_errors() as errors:
                container = open_container(self.path)
            if kind_of(container) in BROADCAST:
                container.close()
                container = open_container(self.path, deeply=True)
        except av.FFmpegError as error:
            raise self._refusal(str(error.strerror)) from error
        # Opening reads ahead. What the demuxer met there, it will not report again.
        for _, source, message in errors:
            if source == container.format.name and source not in RAW_STREAMS:
                self._note(message)
        return container

    def _threaded(
        self, container: av.container.InputContainer, stream: av.VideoStream
    ) -> Iterator[tuple[av.VideoFrame, float | None]]:
        codec = stream.codec_context
        codec.thread_count = self._threads
        if self._threads == 1:
            yield from self._pictures(container, stream)
            return
        # What other threads log goes unheard, so have them fail instead, and count the pictures.
        codec.thread_type, codec.options = "FRAME", {"err_detect": "explode"}
        try:
            yield from self._pictures(container, stream)
        finally:
            codec.flush_buffers()  # a thread that is still logging would deadlock its closing
        if self._shown != self._packets - self._hidden_packets:
            raise ThreadedDecodingFailed

    def _pictures(
        self, container: av.container.InputContainer, stream: av.VideoStream
    ) -> Iterator[tuple[av.VideoFrame, float | None]]:
        """Pictures in display order, each with its stamp in seconds if it has one."""
        # AVI stores no display times, and FFmpeg counts packets, which goes wrong once some are
        # lost. The index knows each packet's slot, and pictures fill the slots in order.
        is_avi = container.format.name == "avi"
        slot_at = {e.pos + 8: e.timestamp for e in stream.index_entries} if is_avi else {}
        slots: list[int] = []
        base = stream.time_base or Fraction(0)
        packets: Iterator[av.Packet[Any]] = self._own_packets(container, stream)
        while True:
            pictures: list[av.VideoFrame] = []
            with logged_errors() as errors:
                try:
                    packet = next(packets, None)
                except av.FFmpegError as error:
                    self._note(f"reading stopped: {error.strerror}", here=True)
                    packets, packet = iter(()), av.Packet()  # still drain the decoder
                if packet is None:
                    return
                self._packets += packet.size > 0
                self._hidden_packets += packet.is_discard
                try:
                    pictures = stream.decode(packet if packet.size else None)
                except av.FFmpegError as error:
                    self._note(f"packet {self._packets}: {error.strerror}", here=True)
                else:
                    if is_avi and packet.dts is not None:
                        heapq.heappush(slots, slot_at.get(packet.pos or 0, packet.dts))
            for _, _, message in errors:
                if not HARMLESS.search(message):
                    self._note(message, here=True)
            if packet.is_corrupt and container.format.name == "mpegts":
                # Joined recordings flag a packet at the seam too. Only a jump in time tells.
                self._suspect_until = self._packets + REORDER_PACKETS
            elif packet.is_corrupt:
                self._note(f"packet {self._packets} is incomplete", here=True)
            for picture in pictures:
                if picture.is_corrupt:
                    self._note(f"a picture near packet {self._packets} is corrupt", here=True)
                ticks = heapq.heappop(slots) if slots else picture.pts
                yield picture, None if ticks is None else ticks * base.numerator / base.denominator

    def _own_packets(
        self, container: av.container.InputContainer, stream: av.VideoStream
    ) -> Iterator["av.Packet[Any]"]:
        """The others show how far the file goes."""
        for packet in self._from_the_start(container, stream):
            if packet.stream.index == stream.index and packet.is_keyframe:
                self._keys[packet.pts] = self._packets, self._all_packets
            self._all_packets += 1
            self.read_to = max(self.read_to, (packet.pos or 0) + packet.size)
            if packet.pts is not None and packet.time_base:
                ticks = packet.pts + (packet.duration or 0)
                self._end_s = max(self._end_s, ticks * float(packet.time_base))
            if packet.stream.index == stream.index:
                yield packet

    def _from_the_start(
        self, container: av.container.InputContainer, stream: av.VideoStream
    ) -> Iterator["av.Packet[Any]"]:
        if not (start := self._start):
            yield from container.demux()
            return
        if kind_of(container) not in BROADCAST:  # which have no index to seek by
            container.seek(start.pts, stream=stream)
        self._packets = self._hidden_packets = start.packets
        self._all_packets = start.all_packets
        is_leading = True
        for packet in dropwhile(
            lambda each: (each.stream.index, each.pts) != (stream.index, start.pts),
            container.demux(),
        ):
            if is_leading and packet.stream.index == stream.index and packet.pts is not None:
                is_leading = packet.pts <= start.pts
                if packet.pts < start.pts:  # shown before the keyframe, it needs what came earlier
                    self._packets += 1
                    self._hidden_packets += 1
                    continue
            yield packet

    def _frame(self, picture: av.VideoFrame, index: int, time_s: float) -> Frame:
        if max(picture.width, picture.height) > MAX_SIDE:
            raise self._refusal(f"its pictures are over {MAX_SIDE} pixels wide or high")
        try:
            return Frame(index, time_s, upright_pixels(picture, self._stretch, time_s))
        except av.FFmpegError as error:
            raise self._refusal(f"its {picture.format.name} pixels cannot be converted") from error

    def _check_end(
        self,
        container: av.container.InputContainer,
        stream: av.VideoStream,
        end_s: float,
        step: float,
    ) -> None:
        """Look for a cut that every packet survived."""
        kind, declared_s = kind_of(container), (container.duration or 0) / av.time_base
        if kind == "mpegts":
            if all(self.path.stat().st_size % size for size in TS_PACKET_SIZES):
                self._note("the file ends inside a packet")
                self.intact_frames = max(
                    self.intact_frames - stream.codec_context.reorder_depth - 1, 0
                )
        elif kind in ("mov", "avi") and self._packets < len(stream.index_entries):
            self._note(f"{self._packets} of {len(stream.index_entries)} indexed frames are there")
            self.lost_s += (len(stream.index_entries) - self._packets) * step
        elif (end := _declared_end(kind, stream)) and end - end_s > max(3 * step, 0.25):
            self._note(f"it ends at {end_s:.2f} s of a declared {end:.2f} s")
            self.lost_s += end - end_s
        elif kind in DECLARE_A_LENGTH and declared_s - self._end_s > max(3 * step, 0.5):
            self._note(f"it ends at {self._end_s:.2f} s of a declared {declared_s:.2f} s")
            self.lost_s += declared_s - self._end_s
        if not self.damage and (
            unread := unread_bytes(self.path, kind, self.read_to, self._all_packets)
        ):
            self._note(f"{unread:,} bytes follow its last picture, as when two files are joined")

    def _note(self, sign: str, here: bool = False) -> None:
        if here and self._threads > 1:
            raise ThreadedDecodingFailed
        self._touched |= here
        if len(self.damage) < MAX_SIGNS and sign.strip() not in self.damage:
            self.damage.append(sign.strip())

    def _refusal(self, why: str) -> UnreadableVideo:
        return UnreadableVideo(self.path, why, self.streams)


def _start_s(stream: av.VideoStream) -> float:
    return float((stream.start_time or 0) * (stream.time_base or 0))


def _declared_end(kind: str, stream: av.VideoStream) -> float | None:
    """The video's own length. The file's may be that of a longer audio track."""
    if kind == "avi" and stream.time_base and len(stream.index_entries) < stream.frames:
        return float(stream.frames * stream.time_base)
    if clock := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", "")):
        return int(clock[1]) * 3600 + int(clock[2]) * 60 + float(clock[3])
    return None
