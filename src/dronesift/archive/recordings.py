"""The files of a scan. Everything under its paths is a recording, a problem, or counted."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from dronesift.archive.contents import contents_of
from dronesift.archive.origins import Origin, Origins
from dronesift.archive.outcome import Outcome
from dronesift.common.errors import DronesiftError
from dronesift.common.files import Stamp, digest, stamp_of
from dronesift.dataset.discovery import clip_name, distinct_names, walk
from dronesift.events.zones import Mask, names_of
from dronesift.video.images import natural_order

FORMAT_VERSION = 1
TOOL_FOLDERS = {".git", ".dvc", ".venv", ".scan", "__MACOSX"}


@dataclass(frozen=True)
class Recording:
    """One video stream of a file."""

    path: Path
    file: str  # its path under the scan's root
    clip: str
    stamp: Stamp  # as the scan found it
    source: str  # a digest of its real path and its stream
    state: str  # a digest of all that its detections depend on
    origin: Origin  # as far as its name tells
    file_masks: tuple[Mask, ...]  # of any of its file's streams
    stream: int = 0

    @property
    def masks(self) -> tuple[Mask, ...]:
        return tuple(mask for mask in self.file_masks if mask.stream in (None, self.stream))

    @property
    def mask_names(self) -> list[str]:
        return names_of(self.masks)

    @property
    def bytes(self) -> int:
        return self.stamp[0] if self.stamp else 0

    @property
    def key(self) -> str:
        """Names its results."""
        return f"{self.source}-{self.state}"

    def of_stream(self, stream: int) -> "Recording":
        clip, source = f"{self.clip} (stream {stream})", digest(self.source, stream)
        return replace(self, clip=clip, source=source, stream=stream) if stream else self


@dataclass
class Listing:
    root: Path
    recordings: list[Recording] = field(default_factory=list)  # each file's first stream
    unlisted: dict[str, Outcome] = field(default_factory=dict)  # what would not open
    other_files: Counter[str] = field(default_factory=Counter)  # by extension

    def name_of(self, path: Path) -> str:
        return clip_name(path.relative_to(self.root))


def list_recordings(
    paths: Sequence[Path],
    search_key: str,
    masks: Sequence[Mask],
    origins: Origins,
    is_ours: Callable[[Path], bool],
) -> Listing:
    """A file that is named is tried whatever it seems to hold."""
    if any(re.match(r"(rtsps?|https?):/", str(path)) for path in paths):  # it may hold a password
        raise DronesiftError("`scan` takes files. For a live camera, use `dronesift watch`.")
    paths = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100 (links keep their names)
    if missing := [path for path in paths if not path.exists()]:
        raise DronesiftError(f"{missing[0]}: no such file or folder. Give videos, or their folder.")
    root = Path(os.path.commonpath([path if path.is_dir() else path.parent for path in paths]))
    listing, videos = Listing(root), [path for path in paths if not path.is_dir()]
    for folder in filter(Path.is_dir, paths):
        videos += _videos_under(folder, listing, is_ours)
    if not videos and not listing.unlisted:
        raise DronesiftError(f"{paths[0]}: holds no video. Check the path, or name the files.")

    once_each = {os.path.realpath(video): video for video in reversed(videos)}
    videos = sorted(once_each.values(), key=lambda video: (video.parent, natural_order(video)))
    stems = Counter(video.with_suffix("") for video in videos)
    files = distinct_names(map(listing.name_of, videos))
    clips = (v.with_suffix("") if stems[v.with_suffix("")] == 1 else v for v in videos)
    named = distinct_names(map(listing.name_of, clips)), origins.of_names(clip_name(root), files)
    for video, file, clip, origin in zip(videos, files, *named, strict=True):
        stamp, own = stamp_of(video), tuple(m for m in masks if m.covers(file, origin.camera))
        source, state = digest(os.path.realpath(video)), digest(stamp, search_key)[:8]
        listing.recordings.append(Recording(video, file, clip, stamp, source, state, origin, own))
        listing.unlisted.pop(file, None)
    return listing


def _videos_under(top: Path, listing: Listing, is_ours: Callable[[Path], bool]) -> Iterator[Path]:
    def refuse(path: Path, why: str, cure: str) -> None:
        listing.unlisted[listing.name_of(path)] = Outcome(status="refused", why=why, cure=cure)

    def cannot_open(error: OSError) -> None:
        # A dead link may stand for a whole camera's folder.
        refuse(Path(error.filename or top), str(error.strerror), "Mend that, or leave it out.")

    def passed_over(path: Path) -> bool:
        is_fork = path.name.startswith("._")  # macOS's notes on the file of that name
        listing.other_files.update(["._"] * is_fork)
        return is_fork or path.name in TOOL_FOLDERS or is_ours(path)

    for _, files in walk(top, cannot_open, passed_over):
        for file in files:
            try:
                contents = contents_of(file)
            except OSError as error:
                cannot_open(error)
                continue
            if contents == "video":
                yield file
            elif contents == "unknown":
                why = "it is large, and may be video in a form that cannot be opened"
                refuse(
                    file, why, "Unpack it or export it as MP4. If it is not video, move it away."
                )
            else:
                listing.other_files[clip_name(Path(file.suffix or file.name)).lower()] += 1
