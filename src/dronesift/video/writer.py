"""Encode pictures as an H.264 MP4 that plays anywhere."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import chain, takewhile
from pathlib import Path

import av
import numpy as np
from av.video.frame import PictureType

from dronesift.boxes import Array
from dronesift.common.files import replacing
from dronesift.video.frame import Frame

TICK = Fraction(1, 90_000)


@contextmanager
def video_writer(path: Path, fps: int = 30, crf: int = 20) -> Iterator[Callable[[Array], None]]:
    """Yields a function that takes uint8 RGB (height, width, 3). The first sets the size."""
    with replacing(path) as scratch, av.open(str(scratch.absolute()), "w", "mp4") as container:
        # One thread gives the same bytes on every run. No B-frames, like most recorders.
        options = {"crf": str(crf), "preset": "veryfast", "bf": "0", "g": "600", "threads": "1"}
        stream = container.add_stream("libx264", fps, options)

        def write(picture: Array) -> None:
            if not stream.codec_context.is_open:
                stream.height, stream.width = (side + side % 2 for side in picture.shape[:2])
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), format="rgb24")
            container.mux(stream.encode(frame))

        yield write
        container.mux(stream.encode())


def write_video(path: Path, pictures: Iterable[Array], fps: int = 30, crf: int = 20) -> None:
    with video_writer(path, fps, crf) as write:
        for picture in pictures:
            write(picture)


def write_excerpt(
    path: Path, frames: Iterable[Frame], start_s: float, crf: int, preset: str
) -> list[float]:
    """With their own times, less `start_s`, and up to any change of size. Returns the times."""
    if not (first := next(frames := iter(frames), None)):
        return []
    written: list[float] = []
    ticks = -1
    with replacing(path) as scratch, av.open(str(scratch.absolute()), "w", "mp4") as container:
        options = {"crf": str(crf), "preset": preset, "bf": "0", "g": "30", "threads": "1"}
        stream = container.add_stream("libx264", options=options)
        stream.width, stream.height = (side + side % 2 for side in first.size)
        codec, picture = stream.codec_context, first.pixels.for_encoding()
        codec.time_base = stream.time_base = TICK
        if picture.format.name == "yuv420p":  # unconverted, so its colours keep their meaning
            codec.colorspace, codec.color_range = picture.colorspace, picture.color_range
        for frame in takewhile(lambda frame: frame.size == first.size, chain([first], frames)):
            picture = frame.pixels.for_encoding()
            ticks = max(round((frame.time_s - start_s) / TICK), ticks + 1) if written else 0
            picture.pts, picture.time_base, picture.pict_type = ticks, TICK, PictureType.NONE
            container.mux(stream.encode(picture))
            written.append(frame.time_s)
        container.mux(stream.encode())
    return written
