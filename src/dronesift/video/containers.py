"""What a file holds, whatever its name says, and whether all of it was read."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

import av
import av.logging
from av.stream import Disposition

# Only formats that hold their own pictures: a playlist named .mp4 would open other files.
RAW_STREAMS = {"h264", "hevc", "m4v", "mjpeg", "mpegvideo", "obu"}  # these have no timestamps
CONTAINERS = (
    "mov,matroska,avi,mpegts,mpeg,asf,flv,mxf,ogg,dhav,nut,ivf,rm,dv,wtv,mpjpeg,yuv4mpegpipe"
)
LOCAL_OPTIONS = {
    "format_whitelist": ",".join([CONTAINERS, *RAW_STREAMS]),
    "protocol_whitelist": "file",
}
BROADCAST = {"mpegts", "mpeg"}  # they have no header, so a stream may begin anywhere
TS_PACKET_SIZES = 188, 192, 204
# Reads the whole file, and keeps none of it.
DEEP_PROBE = {
    "probesize": str(2**60),
    "analyzeduration": str(2**60),
    "scan_all_pmts": "1",
    "fflags": "nobuffer",
}
TRAILER_BYTES = 4096  # that may follow the last packet
INDEX_BYTES = {"avi": 32, "matroska": 32, "flv": 0, "asf": 1, "mov": 0}  # and for each packet
MAX_BOXES = 1_000_000  # at the top level of an MP4


def open_container(path: Path, deeply: bool = False) -> av.container.InputContainer:
    # Absolute, so that a colon in the name is not read as a protocol.
    return av.open(
        str(path.absolute()),
        options=LOCAL_OPTIONS | (DEEP_PROBE if deeply else {}),
        metadata_errors="replace",
    )


def kind_of(container: av.container.InputContainer) -> str:
    return container.format.name.split(",")[0]


def moving_pictures(container: av.container.InputContainer) -> list[av.VideoStream]:
    """Cover art and thumbnails are video streams too."""
    stills = Disposition.attached_pic | Disposition.timed_thumbnails | Disposition.still_image
    return [stream for stream in container.streams.video if not stream.disposition & stills]


def holds_video(path: Path) -> bool:
    try:
        with open_container(path) as container:
            is_photo = container.metadata.get("major_brand") in ("heic", "heix", "mif1", "avif")
            return not is_photo and any(
                s.codec_context and s.width for s in moving_pictures(container)
            )
    except av.FFmpegError:
        return False


def declared_seconds(path: Path) -> float:
    try:
        with open_container(path) as container:
            return (container.duration or 0) / av.time_base
    except av.FFmpegError:
        return 0


def unread_bytes(path: Path, kind: str, read_to: int, packets: int) -> int:
    """After the last packet, which ends at `read_to`, and that no index or padding explains."""
    if kind not in INDEX_BYTES:  # the others are read to their last byte
        return 0
    with path.open("rb") as file:
        signature = file.read(4)
        file.seek(_end_of_description(file, read_to) if kind == "mov" else read_to)
        unread, starts_again = 0, False
        for block in iter(partial(file.read, 1 << 20), b""):
            unread += len(block.strip(b"\0\xff"))  # recorders reserve space, and leave it blank
            starts_again |= (b"ftyp" if kind == "mov" else signature) in block
    return unread if starts_again or unread > TRAILER_BYTES + INDEX_BYTES[kind] * packets else 0


def _end_of_description(file: BinaryIO, read_to: int) -> int:
    """Of an MP4's boxes that hold no pictures past `read_to`."""
    start, length = 0, os.fstat(file.fileno()).st_size
    for _ in range(MAX_BOXES):
        file.seek(start)
        if len(header := file.read(16)) < 8:
            break
        size, name = int.from_bytes(header[:4]), header[4:8]
        size = {0: length - start, 1: int.from_bytes(header[8:])}.get(size, size)
        if name == b"mdat" and start + size > read_to + TRAILER_BYTES:
            return max(start, read_to)
        if size < 8 or not name.isascii() or (name == b"ftyp" and start >= read_to):
            break
        start += size
    return max(start, read_to)


@contextmanager
def logged_errors() -> Iterator[list[tuple[int, str, str]]]:
    """FFmpeg hides some damage from its callers and only logs it."""
    av.logging.set_level(av.logging.ERROR)
    av.logging.set_skip_repeated(False)
    try:
        with av.logging.Capture() as errors:
            yield errors
    finally:
        av.logging.set_level(None)
