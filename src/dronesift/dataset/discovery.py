"""Find the clips in a dataset folder."""

import errno
import os
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from dronesift.common.errors import DronesiftError
from dronesift.common.files import content_digest
from dronesift.video.images import IMAGE_SUFFIXES, sequences
from dronesift.video.reader import VIDEO_SUFFIXES, ClipReader

MAX_DEPTH = 32
SPLIT_NAMES = {
    "": "", "train": "train", "training": "train", "val": "val", "valid": "val",
    "validation": "val", "test": "test", "testing": "test",
}  # fmt: skip
OWN_PICTURES = "dronesift-contact-sheet"


@dataclass(frozen=True)
class Clip:
    name: str  # its path under the dataset folder, without extension
    path: Path  # a video, a still, or the folder of a sequence of images
    images: tuple[Path, ...] = ()  # none for a video

    @property
    def is_still(self) -> bool:
        return len(self.images) == 1

    def reader(self) -> ClipReader:
        return ClipReader(self.path, self.images)

    def digest(self) -> str:
        return content_digest(self.images or [self.path])


def _fail(error: OSError) -> None:
    raise error


def is_hidden(path: Path) -> bool:
    return path.name.startswith((".", "__MACOSX"))


def walk(
    root: Path,
    on_error: Callable[[OSError], None] = _fail,
    passed_over: Callable[[Path], bool] = is_hidden,
) -> Iterator[tuple[Path, list[Path]]]:
    """Each folder with its files, in name order. Links are followed, once."""
    seen = set()
    for place, folders, files in os.walk(root, onerror=on_error, followlinks=True):
        folder = Path(place)
        if len(folder.relative_to(root).parts) > MAX_DEPTH:
            why = f"over {MAX_DEPTH} folders deep. Move it nearer the top"
            on_error(OSError(errno.ELOOP, why, place))
        elif folder.resolve() not in seen:
            seen.add(folder.resolve())
            folders[:] = sorted(name for name in folders if not passed_over(folder / name))
            yield (
                folder,
                [folder / name for name in sorted(files) if not passed_over(folder / name)],
            )
            continue
        folders.clear()


def clip_name(relative: Path) -> str:
    """Bytes that are not UTF-8 are spelt out, so that two such names stay two."""
    name = os.fsencode(relative.as_posix()).decode(errors="backslashreplace")
    # macOS spells accents differently; a teammate's clips must have the same names.
    return unicodedata.normalize("NFC", name)


def distinct_names(names: Iterable[str]) -> list[str]:
    """A name that looks like an earlier one gains a number."""
    seen: Counter[str] = Counter()
    numbered = []
    for name in names:
        seen[name] += 1
        numbered.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return numbered


def split_of_folder(name: str) -> str:
    """`val2017` counts."""
    return SPLIT_NAMES.get(name.lower().rstrip("0123456789_-"), "")


def videos_among(files: list[Path]) -> list[Path]:
    return [path for path in files if path.suffix.lower() in VIDEO_SUFFIXES]


def find_clips(root: Path) -> list[Clip]:
    if root.is_file():
        is_image = root.suffix.lower() in IMAGE_SUFFIXES
        return [Clip(clip_name(Path(root.stem)), root, (root,) * is_image)]
    if not root.is_dir():
        raise DronesiftError(
            f"{root}: no such file or folder. Give the folder that holds the videos."
        )
    if not (clips := clips_under(root)):
        raise DronesiftError(f"{root}: holds no video and no image. Check the path.")
    return clips


def clips_under(root: Path) -> list[Clip]:
    clips: list[Clip] = []
    stems: set[Path] = set()
    for folder, files in walk(root):
        videos = videos_among(files)
        stems.update(video.with_suffix("") for video in videos)
        clips += [Clip(name, video) for video, name in _named(videos, root)]
        # Pictures beside a video, or in a folder of its name, are snapshots or an export of it.
        if videos or any(place in stems for place in (folder, *folder.parents)):
            continue
        images = [f for f in files if f.suffix.lower() in IMAGE_SUFFIXES and f.stem != OWN_PICTURES]
        named = folder.parent if folder.name == "images" else folder
        films, stills = sequences(images, whole=bool(split_of_folder(named.name)))
        place = folder.relative_to(root)
        for start, frames in films.items():
            name = place / start if len(films) > 1 else place
            clips.append(
                Clip(
                    clip_name(name if name.parts else Path(root.resolve().name)),
                    folder,
                    tuple(frames),
                )
            )
        clips += [Clip(name, still, (still,)) for still, name in _named(stills, root)]
    clips.sort(key=lambda clip: (clip.name, clip.path))
    names = distinct_names(clip.name for clip in clips)
    return [replace(clip, name=name) for clip, name in zip(clips, names, strict=True)]


def _named(files: list[Path], root: Path) -> Iterator[tuple[Path, str]]:
    """yard.mp4 and yard.avi keep their extensions, to stay apart."""
    stems = Counter(file.stem for file in files)
    for file in files:
        name = file.with_suffix("") if stems[file.stem] == 1 else file
        yield file, clip_name(name.relative_to(root))
