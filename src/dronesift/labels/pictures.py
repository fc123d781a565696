"""Formats made for still images name each picture by a file. Some of those are a video's frames."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from dronesift.common.errors import DronesiftError
from dronesift.labels.model import Box, ClipLabels
from dronesift.video.images import frame_name

# Folder and file names that exports use for every clip alike, so they name none.
GENERIC = re.compile(
    r"(data|images?|img1?|jpegimages|frames?|videos?|labels?|annotations?|annos|gt|default"
    r"|train|val|valid|validation|test|obj_\w+_data|ir_label|instances_\w+|_annotations\.coco)",
    re.IGNORECASE,
)
EXTENSION = re.compile(r"\.(png|jpe?g|bmp|tiff?|webp|txt|xml)$", re.IGNORECASE)


class Picture(NamedTuple):
    name: str  # its path inside the export
    size: tuple[int, int] | None
    boxes: list[Box]  # their frame numbers are not set yet

    @property
    def path(self) -> PurePosixPath:
        return PurePosixPath(EXTENSION.sub("", self.name.replace("\\", "/")))


@dataclass
class Pictures:
    """An export's pictures, before it is known whether they are image files or a video's frames."""

    source: Path
    pictures: list[Picture]
    clip: str | None = None  # the video's name, where the export gives one
    relative: bool = False
    first_frame: int = 0  # the number in the name of the video's first frame
    notes: list[str] = field(default_factory=list)

    def labels(self, clip: str | None) -> ClipLabels:
        return ClipLabels(
            self.source, clip, relative=self.relative, of_pictures=True, notes=list(self.notes)
        )

    def add(self, labels: ClipLabels, frame: int, picture: Picture) -> None:
        if frame in labels.checked:
            raise DronesiftError(
                f"{self.source}: frame {frame} is there twice ({picture.name}). Remove one."
            )
        labels.size = labels.size or picture.size
        labels.checked.add(frame)
        labels.boxes += [box._replace(frame=frame) for box in picture.boxes]
        picture.boxes.clear()  # there may be a million


def telling(parts: Iterable[str]) -> tuple[str, ...]:
    """The parts of a path that tell one clip from another."""
    return tuple(
        part for part in parts if part not in ("", "/", ".", "..") and not GENERIC.fullmatch(part)
    )


def as_frames(export: Pictures) -> list[ClipLabels]:
    """`cam/yard_000012.png` is frame 12 of clip `cam/yard`. One with no number is a clip itself."""
    clips: dict[str, ClipLabels] = {}
    for picture in export.pictures:
        path = picture.path
        start, frame = frame_name(path.name) or (path.name, export.first_frame)
        name = "/".join(telling([*path.parent.parts, start]))
        name = name and path.root + name  # pairing treats an absolute path differently
        if name not in clips:
            clips[name] = export.labels(name or export.clip)
            clips[name].is_still = start == path.name and not frame_name(path.name)
        export.add(clips[name], frame - export.first_frame, picture)
    return list(clips.values())
