"""Encode pictures as an H.264 MP4 that plays anywhere."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np

from dronesift.boxes import Array
from dronesift.common.files import replacing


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
