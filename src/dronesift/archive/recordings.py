"""The files of a scan, and what became of each."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from dronesift.common.errors import DronesiftError
from dronesift.common.files import digest
from dronesift.common.settings import ScanSettings
from dronesift.dataset.discovery import clip_name, videos_among, walk
from dronesift.motion.flights import Flight
from dronesift.video.images import natural_order

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Recording:
    path: Path
    file: str  # its path under the scan's root
    clip: str
    key: str  # names its results; changes with the file, the model or the settings


class Outcome(BaseModel):
    format_version: int = FORMAT_VERSION
    status: Literal["ok", "partial", "refused", "not scanned"]
    why: str = ""
    frames: int = 0
    length_s: float = 0  # to the end of the last frame decoded
    skipped_s: float = 0  # of that: where the recorder paused, or frames were lost
    lost_s: float = 0  # to damage, there or past the end, as far as the file tells
    searched_frames: int = 0
    searched_share: float = 0  # summed over the frames
    size: tuple[int, int] = (0, 0)
    views: list[list[int]] = []  # the first and the last picture, tiny: a camera is known by them
    flights: list[Flight] = []


@dataclass
class Listing:
    root: Path
    recordings: list[Recording] = field(default_factory=list)
    unlisted: dict[str, Outcome] = field(
        default_factory=dict
    )  # folders and links that would not open
    other_files: Counter[str] = field(default_factory=Counter)  # by extension


def list_recordings(
    paths: Sequence[Path], model: str, settings: ScanSettings, is_ours: Callable[[Path], bool]
) -> Listing:
    """A file that is named is tried whatever its extension. `model` is the model's digest."""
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
        masks = [mask.box for mask in settings.ignore if mask.covers(clip_name(name))]
        state = digest(_stamp(video), model, settings.min_score, settings.min_length_s, masks)
        key = f"{digest(os.path.realpath(video))}-{state[:8]}"
        listing.recordings.append(Recording(video, clip_name(name), clip_name(clip), key))
    return listing


def _stamp(video: Path) -> tuple[int, int] | None:
    """Hashing an archive would take as long as scanning it."""
    try:
        status = video.stat()
    except OSError:
        return None  # it is refused, with the reason, when its turn comes
    return status.st_size, status.st_mtime_ns
