"""Is a file video? Recorders give it all sorts of extensions, and other programs use theirs."""

import re
from pathlib import Path
from typing import Literal

from dronesift.video.containers import holds_video
from dronesift.video.reader import VIDEO_SUFFIXES

LARGE_BYTES = 1 << 20  # nothing smaller that will not open is worth a failed scan
HEAD_BYTES = 4096
# How files start that are known to hold no video: pictures, sound, documents, tables and programs.
OTHER_STARTS = (
    b"\xff\xd8\xff", b"\x89PNG", b"II*\0", b"MM\0*", b"BM", b"ID3", b"fLaC", b"%PDF",
    b"\xd0\xcf\x11\xe0", b"SQLite format", b"PAR1", b"MATLAB", b"\x93NUMPY", b"\x7fELF", b"MZ",
)  # fmt: skip
OTHER_FORMS = b"WAVE", b"WEBP", b"M4A ", b"heic", b"heix", b"mif1", b"avif"  # at byte 8
OTHER_SUFFIXES = {
    ".docx",
    ".xlsx",
    ".pptx",
    ".odt",
    ".ods",
    ".npz",
    ".onnx",
    ".safetensors",
    ".mp3",
}

Contents = Literal["video", "other", "unknown"]


def contents_of(path: Path) -> Contents:
    """`unknown` is large, and may be video that will not open: a zip, or a maker's own format."""
    if path.suffix.lower() in VIDEO_SUFFIXES:  # if it will not open, the scan says so
        return "video"
    size = path.stat().st_size
    if not (size and path.is_file()):
        return "other"
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    is_text = not re.search(rb"[\0-\x08]", head) or head.startswith((b"\xff\xfe", b"\xfe\xff"))
    if not is_text and holds_video(path):
        return "video"
    known = is_text or head.startswith(OTHER_STARTS) or head[8:12] in OTHER_FORMS
    return (
        "other"
        if known or size < LARGE_BYTES or path.suffix.lower() in OTHER_SUFFIXES
        else "unknown"
    )
