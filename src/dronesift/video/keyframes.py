"""The places from which a video can be decoded without all that comes before."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import av

from dronesift.video.clock import Clock
from dronesift.video.containers import RAW_STREAMS, kind_of, moving_pictures, open_container


class Keyframe(NamedTuple):
    """All that a decoder would know on reaching it from the start."""

    frame: int
    time_s: float
    pts: int
    step_s: float
    skipped_s: float
    packets: int  # before it, in its own stream
    all_packets: int


def has_display_times(container: av.container.InputContainer, stream: av.VideoStream) -> bool:
    kind = kind_of(container)
    return kind not in RAW_STREAMS and not (kind == "avi" and stream.codec_context.has_b_frames)


def keyframes_of(path: Path) -> list[Keyframe]:
    """Of a file's first video stream, from its packets alone, which is far quicker than decoding.

    A sound file gives what the decoder would. One with no trustworthy times gives none.
    """
    try:
        with open_container(path) as container:
            streams = [stream for stream in moving_pictures(container)[:1] if stream.codec_context]
            usable = streams and has_display_times(container, streams[0])
            return list(_keyframes(container, streams[0])) if usable else []
    except av.FFmpegError:
        return []  # the decoder will say what is wrong


def _keyframes(
    container: av.container.InputContainer, stream: av.VideoStream
) -> Iterator[Keyframe]:
    pictures, packets, last_dts = [], 0, -math.inf
    for all_packets, packet in enumerate(container.demux()):
        if packet.stream.index == stream.index and packet.size:
            if packet.pts is None or (packet.dts is not None and packet.dts < last_dts):
                return
            last_dts = last_dts if packet.dts is None else packet.dts
            if not packet.is_discard:
                pictures.append((packet.pts, packet.is_keyframe, packets, all_packets))
            packets += 1
    base, skipped_s = stream.time_base, 0.0
    clock = Clock(period=1 / float(stream.guessed_rate or stream.average_rate or 25))
    for frame, (pts, is_key, packets, all_packets) in enumerate(sorted(pictures) if base else ()):
        assert base
        skipped_s += clock.advance(pts * base.numerator / base.denominator) * clock.step
        if is_key:
            yield Keyframe(frame, clock.now, pts, clock.step, skipped_s, packets, all_packets)
