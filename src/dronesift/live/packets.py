"""What every source gives: compressed pictures, on one clock that never goes back."""

import io
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import av

from dronesift.video.containers import RAW_STREAMS, kind_of, moving_pictures
from dronesift.video.writer import TICK

MAX_JUMP_S = 10.0  # past this, a stamp is from a clock that was set, and not from a pause
UNTIMED = {*RAW_STREAMS, "mpjpeg"}


class CameraDown(Exception):
    """Its text may be shown, so it never has an address in it."""


class Codec:
    """What decoding or storing a stream's packets takes, which outlasts the stream."""

    def __init__(self, stream: av.VideoStream) -> None:
        codec = stream.codec_context
        self.name, self.extradata = codec.name, codec.extradata
        self.key = codec.name, codec.extradata, codec.width, codec.height
        self._holder = av.open(io.BytesIO(), "w", "nut")
        self.template = self._holder.add_stream_from_template(stream, opaque=True)


class Packet(NamedTuple):
    data: bytes
    codec: Codec
    shown_s: float
    decoded_s: float
    is_key: bool
    wall_s: float  # when it was filmed, as nearly as is known

    def for_ffmpeg(self, start_s: float = 0) -> "av.Packet[Any]":
        packet: av.Packet[Any] = av.Packet(self.data)
        packet.pts, packet.dts = (
            round((s - start_s) / TICK) for s in (self.shown_s, self.decoded_s)
        )
        packet.time_base, packet.is_keyframe = TICK, self.is_key
        return packet


class Timeline:
    """One for a connection, or for all the files of a folder."""

    def __init__(self) -> None:
        self._codec: Codec | None = None
        self._last_s = self._step_s = 0.0

    def packets(self, container: av.container.InputContainer, live: bool) -> Iterator[Packet]:
        """Their `wall_s` is left for the source to fill."""
        streams = [stream for stream in moving_pictures(container) if stream.codec_context]
        if not streams:
            raise CameraDown("it has no video that can be decoded")
        codec = Codec(streams[0])
        self._codec = codec = self._codec if self._codec and self._codec.key == codec.key else codec
        self._step_s = self._step_s or 1 / float(streams[0].guessed_rate or 25)
        by_arrival, offset_s = live and kind_of(container) in UNTIMED, None
        for packet in container.demux(streams[0]):
            if not packet.size:
                continue
            shown_s, decoded_s = _stamps(packet, by_arrival)
            if decoded_s is None or shown_s is None:
                shown_s = decoded_s = self._last_s + self._step_s - (offset_s or 0)
            elif (
                offset_s is None
                or not -3 * self._step_s < decoded_s + offset_s - self._last_s < MAX_JUMP_S
            ):
                offset_s = self._last_s + self._step_s - decoded_s
            shown_s, decoded_s = shown_s + (offset_s or 0), decoded_s + (offset_s or 0)
            decoded_s = max(decoded_s, self._last_s + 1e-4)
            self._step_s += (min(decoded_s - self._last_s, 1) - self._step_s) / 8
            self._last_s = decoded_s
            yield Packet(
                bytes(packet), codec, max(shown_s, decoded_s), decoded_s, packet.is_keyframe, 0
            )


def _stamps(
    packet: "av.Packet[av.VideoStream]", by_arrival: bool
) -> tuple[float | None, float | None]:
    if by_arrival:
        return (now := time.monotonic()), now
    ticks = [each for each in (packet.pts, packet.dts) if each is not None]
    if not (ticks and packet.time_base):
        return None, None
    return float(ticks[0] * packet.time_base), float(ticks[-1] * packet.time_base)
