"""The files of a scan."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from dronesift.archive.outcome import Outcome
from dronesift.common.errors import DronesiftError
from dronesift.common.files import digest
from dronesift.dataset.discovery import clip_name, videos_among, walk
from dronesift.events.zones import Mask
from dronesift.video.images import natural_order

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Recording:
    path: Path
    file: str  # its path under the scan's root
    clip: str
    source: str  # a digest of its real path
    state: str  # a digest of all that its detections depend on

    @property
    def key(self) -> str:
        """Names its results."""
        return f"{self.source}-{self.state}"


@dataclass
class Listing:
    root: Path
    recordings: list[Recording] = field(default_factory=list)
    unlisted: dict[str, Outcome] = field(
        default_factory=dict
    )  # folders and links that would not open
    other_files: Counter[str] = field(default_factory=Counter)  # by extension


def list_recordings(
    paths: Sequence[Path], search_key: str, masks: Sequence[Mask], is_ours: Callable[[Path], bool]
) -> Listing:
    """A file that is named is tried whatever its extension."""
    paths = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100 (links keep their names)
    if missing := [path for path in paths if not path.exists()]:
        raise DronesiftError(f"{missing[0]}: no such file or folder. Give videos, or their folder.")
    root = Path(os.path.commonpath([path if path.is_dir() else path.parent for path in paths]))
    listing, videos = Listing(root), [path for path in paths if not path.is_dir()]

    def note(error: OSError) -> None:
        folder = clip_name(Path(error.filename).relative_to(root))
        listing.unlisted[folder] = Outcome(status="refused", why=str(error.strerror))

    for path in filter(Path.is_dir, paths):
        for _, files in walk(path, note):
            files = [file for file in files if not is_ours(file)]
            videos += (found := videos_among(files))
            for other in sorted({*files} - {*found}):
                try:
                    other.stat()
                except OSError as error:  # a dead link may stand for a whole camera's folder
                    note(error)
                else:
                    listing.other_files[clip_name(Path(other.suffix or other.name)).lower()] += 1
    if not videos and not listing.unlisted:
        raise DronesiftError(f"{paths[0]}: holds no video. Check the path, or name the files.")

    videos = list(
        {os.path.realpath(video): video for video in reversed(videos)}.values()
    )  # each once
    stems = Counter(video.with_suffix("") for video in videos)
    for video in sorted(videos, key=lambda video: (video.parent, natural_order(video))):
        name = video.relative_to(root)
        clip = name.with_suffix("") if stems[video.with_suffix("")] == 1 else name
        boxes = [mask.box for mask in masks if mask.covers(clip_name(name))]
        source, state = digest(os.path.realpath(video)), digest(_stamp(video), search_key, boxes)
        listing.recordings.append(
            Recording(video, clip_name(name), clip_name(clip), source, state[:8])
        )
    return listing


def _stamp(video: Path) -> tuple[int, int] | None:
    """Hashing an archive would take as long as scanning it."""
    try:
        status = video.stat()
    except OSError:
        return None  # it is refused, with the reason, when its turn comes
    return status.st_size, status.st_mtime_ns
