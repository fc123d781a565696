"""Keep a watch's folder within its size. What has a verdict is never deleted."""

from collections.abc import Collection
from pathlib import Path

from dronesift.archive.catalogue import Catalogue
from dronesift.archive.results import Results
from dronesift.classes import ALARMS
from dronesift.common.files import stamp_of
from dronesift.report.portraits import loop_file, scene_file

MAX_OTHER_EVENTS = 20_000  # that are neither alarms nor judged
STRAY_S = 3600  # for which a picture may wait for its event to end


def make_room(
    results: Results,
    catalogue: Catalogue,
    judged: Collection[str],
    limit_bytes: float,
    now_s: float,
) -> None:
    """Oldest first: clips, and then events that are no alarm."""
    entries = list(catalogue.entries.values())
    pictures = {
        e.id: [results.folder / f(e.take) for f in (loop_file, scene_file)] for e in entries
    }
    in_use = {path for paths in pictures.values() for path in paths}
    for path in results.folder.glob("pictures/live-*"):
        if path not in in_use and now_s - (stamp_of(path) or (0, 0))[1] / 1e9 > STRAY_S:
            path.unlink(missing_ok=True)

    files = [
        *results.folder.glob("clips/*"),
        *results.folder.glob("pictures/*"),
        *results.state.glob("live-*"),
    ]
    over = _bytes(files) - limit_bytes
    kept = {leg.source for e in entries if e.id in judged or e.is_open for leg in e.legs}
    for video in catalogue.videos.values():
        if over > 0 and video.address and video.source not in kept:
            over -= _deleted(
                [video.path(results.folder), results.state / f"{video.source}.parquet"]
            )
            video.address = ""
    for entry in entries:
        entry.video *= bool(catalogue.video_of(entry).address)
    others = [e for e in entries if e.id not in judged and e.label not in ALARMS and not e.is_open]
    for position, entry in enumerate(others):
        if over > 0 or len(others) - position > MAX_OTHER_EVENTS:
            over -= _deleted(pictures[entry.id])
            del catalogue.entries[entry.id]


def _bytes(files: list[Path]) -> int:
    return sum(stamp[0] for stamp in map(stamp_of, files) if stamp)


def _deleted(files: list[Path]) -> int:
    size = _bytes(files)
    for path in files:
        path.unlink(missing_ok=True)
    return size
