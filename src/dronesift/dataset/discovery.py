"""Find the clips in a dataset folder."""

import os
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from dronesift.common.errors import DronesiftError
from dronesift.common.files import content_digest
from dronesift.video.images import numbered_images
from dronesift.video.reader import VIDEO_SUFFIXES

MAX_DEPTH = 32


@dataclass(frozen=True)
class Clip:
    name: str  # its path under the dataset folder, without extension
    path: Path  # a video, or a folder of numbered images

    def digest(self) -> str:
        return content_digest(numbered_images(self.path) if self.path.is_dir() else [self.path])


def walk(root: Path) -> Iterator[tuple[Path, list[Path]]]:
    """Each visible folder with its visible files, in name order. Links are followed, once."""
    seen = set()

    def fail(error: OSError) -> None:
        raise error

    for place, folders, files in os.walk(root, onerror=fail, followlinks=True):
        folder = Path(place)
        if len(folder.relative_to(root).parts) > MAX_DEPTH:
            raise DronesiftError(
                f"{folder}: over {MAX_DEPTH} folders deep. Move it nearer the top."
            )
        if folder.resolve() in seen:
            folders.clear()
            continue
        seen.add(folder.resolve())
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        yield folder, [folder / name for name in sorted(files) if not name.startswith(".")]


def clip_name(relative: Path) -> str:
    # macOS spells accents differently; a teammate's clips must have the same names.
    return unicodedata.normalize("NFC", relative.as_posix().encode(errors="replace").decode())


def find_clips(root: Path) -> list[Clip]:
    if root.is_file():
        return [Clip(clip_name(Path(root.stem)), root)]
    if not root.is_dir():
        raise DronesiftError(
            f"{root}: no such file or folder. Give the folder that holds the videos."
        )
    clips: dict[str, Clip] = {}
    for folder, files in walk(root):
        videos = [path for path in files if path.suffix.lower() in VIDEO_SUFFIXES]
        found = [Clip(clip_name(v.relative_to(root).with_suffix("")), v) for v in videos]
        # Pictures beside a video, or in a folder of its name, are stills or an export of it.
        relative = folder.relative_to(root)
        of_a_video = any(
            clips[name].path.is_file()
            for name in map(clip_name, (relative, *relative.parents))
            if name in clips
        )
        if not videos and not of_a_video and len(numbered_images(folder)) > 1:
            found = [
                Clip(clip_name(relative if relative.name else Path(root.resolve().name)), folder)
            ]
        for clip in found:
            if (other := clips.setdefault(clip.name, clip)) is not clip:
                raise DronesiftError(
                    f"{other.path} and {clip.path} would both be clip {clip.name!r}. Rename one."
                )
    if not clips:
        raise DronesiftError(
            f"{root}: holds no video and no folder of numbered images. Check the path."
        )
    return sorted(clips.values(), key=lambda clip: clip.name)
