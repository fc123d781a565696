"""Formats made for still images name each frame by a file. This turns those back into clips."""

import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from dronesift.common.errors import DronesiftError
from dronesift.labels.model import Box, ClipLabels

# Folder and file names that exports use for every clip alike, so they name none.
GENERIC = re.compile(
    r"(data|images?|img1?|jpegimages|frames?|videos?|labels?|annotations?|annos|gt|default"
    r"|train|val|valid|validation|test|obj_\w+_data|ir_label|instances_\w+)",
    re.IGNORECASE,
)
NUMBERED = re.compile(r"(.*?)[-_ .#]*(?:frame|img|image)?[-_ ]*(\d{1,18})", re.IGNORECASE)
EXTENSION = re.compile(r"\.(png|jpe?g|bmp|tiff?|webp|txt|xml)$", re.IGNORECASE)


class Picture(NamedTuple):
    name: str  # its path inside the export
    size: tuple[int, int] | None
    boxes: list[Box]  # their frame numbers are not set yet


def telling(parts: Iterable[str]) -> tuple[str, ...]:
    """The parts of a path that tell one clip from another."""
    return tuple(
        part for part in parts if part not in ("", "/", ".", "..") and not GENERIC.fullmatch(part)
    )


def group_pictures(
    source: Path, pictures: Iterable[Picture], relative: bool = False
) -> list[ClipLabels]:
    """`cam/yard_000012.png` is frame 12 of clip `cam/yard`."""
    clips: dict[str, ClipLabels] = {}
    for picture in pictures:
        path = PurePosixPath(EXTENSION.sub("", picture.name.replace("\\", "/")))
        if not (numbered := NUMBERED.fullmatch(path.name)):
            raise DronesiftError(
                f"{source}: {picture.name!r} does not end in a frame number. Name the pictures "
                "like frame_000000.png, counting from 0."
            )
        name, frame = "/".join(telling([*path.parent.parts, numbered[1]])), int(numbered[2])
        name = name and path.root + name  # pairing treats an absolute path differently
        labels = clips.setdefault(
            name, ClipLabels(source, name or None, size=picture.size, relative=relative)
        )
        if frame in labels.checked:
            raise DronesiftError(
                f"{source}: frame {frame} is there twice ({picture.name}). Remove one."
            )
        labels.checked.add(frame)
        labels.image_names[frame] = path.name
        labels.boxes += [box._replace(frame=frame) for box in picture.boxes]
    return list(clips.values())
