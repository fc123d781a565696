"""Encode pictures as an H.264 MP4 that plays anywhere."""

from collections.abc import Iterable
from pathlib import Path

import av

from dronesift.boxes import Array
from dronesift.common.files import replacing


def write_video(path: Path, pictures: Iterable[Array], fps: int = 30, crf: int = 20) -> None:
    """`pictures` are uint8 RGB, (height, width, 3), with even sides."""
    with replacing(path) as scratch, av.open(str(scratch.absolute()), "w", "mp4") as container:
        # One thread gives the same bytes on every run. No B-frames, like most recorders.
        options = {"crf": str(crf), "preset": "veryfast", "bf": "0", "g": "600", "threads": "1"}
        stream = container.add_stream("libx264", fps, options)
        for index, picture in enumerate(pictures):
            if index == 0:
                stream.height, stream.width = picture.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        container.mux(stream.encode())
