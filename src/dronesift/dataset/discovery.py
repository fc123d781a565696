"""Find the clips in a dataset folder."""

import os
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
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


def _fail(error: OSError) -> None:
    raise error


def walk(
    root: Path, on_error: Callable[[OSError], None] = _fail
) -> Iterator[tuple[Path, list[Path]]]:
    """Each visible folder with its visible files, in name order. Links are followed, once."""
    seen = set()
    for place, folders, files in os.walk(root, onerror=on_error, followlinks=True):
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


def videos_among(files: list[Path]) -> list[Path]:
    return [path for path in files if path.suffix.lower() in VIDEO_SUFFIXES]


def find_clips(root: Path) -> list[Clip]:
    if root.is_file():
        return [Clip(clip_name(Path(root.stem)), root)]
    if not root.is_dir():
        raise DronesiftError(
            f"{root}: no such file or folder. Give the folder that holds the videos."
        )
    clips: list[Clip] = []
    stems: Counter[Path] = Counter()
    for folder, files in walk(root):
        videos = videos_among(files)
        stems.update(video.with_suffix("") for video in videos)
        for video in videos:  # yard.mp4 and yard.avi keep their extensions, to stay apart
            stem = video.with_suffix("")
            clips.append(
                Clip(clip_name((stem if stems[stem] == 1 else video).relative_to(root)), video)
            )
        # Pictures beside a video, or in a folder of its name, are stills or an export of it.
        of_a_video = videos or any(place in stems for place in (folder, *folder.parents))
        if not of_a_video and len(numbered_images(folder)) > 1:
            name = folder.relative_to(root) if folder != root else Path(root.resolve().name)
            clips.append(Clip(clip_name(name), folder))
    if not clips:
        raise DronesiftError(
            f"{root}: holds no video and no folder of numbered images. Check the path."
        )
    return sorted(clips, key=lambda clip: clip.name)
