"""Read a clip, whether it is a video file or images."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from dronesift.video.decoder import Decoder
from dronesift.video.frame import Frame
from dronesift.video.images import ImageSequence
from dronesift.video.info import VideoInfo

VIDEO_SUFFIXES = {
    ".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".ts", ".mts", ".m2ts", ".mpg",
    ".mpeg", ".vob", ".wmv", ".asf", ".flv", ".mxf", ".ogv", ".dav", ".h264", ".264", ".h265",
    ".265", ".hevc", ".mjpeg", ".mjpg",
}  # fmt: skip


class ClipReader:
    """Iterate once for the frames, then ask for `info()`.

    A clip with no readable frame raises `DronesiftError`. A damaged one yields what survives.
    """

    def __init__(self, path: Path, images: Sequence[Path] = ()) -> None:
        """A clip that is made of `images` is read from those."""
        self._images = images
        self._source = ImageSequence(images) if images else Decoder(path)
        self._times: list[float] = []
        self._size = (0, 0)
        self._frames_of_first_size = 0

    def __iter__(self) -> Iterator[Frame]:
        for frame in self._source:
            if not self._times:
                self._size = frame.size
            if self._frames_of_first_size == len(self._times):
                self._frames_of_first_size += frame.size == self._size
            self._times.append(frame.time_s)
            yield frame

    @property
    def usable_frames(self) -> int:
        """`VideoInfo.usable_frames`, among the frames read so far."""
        return min(self._source.intact_frames, self._frames_of_first_size)

    def info(self) -> VideoInfo:
        source, names = self._source, [image.stem for image in self._images]
        return VideoInfo(
            *self._size, self._times, self.usable_frames, source.damage, names, source.guessed_fps
        )


def read_info(path: Path, images: Sequence[Path] = ()) -> VideoInfo:
    reader = ClipReader(path, images)
    for _ in reader:
        pass
    return reader.info()
