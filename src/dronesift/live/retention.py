"""Keep a watch's folder within its size. What has a verdict is neither counted nor deleted."""

from collections.abc import Collection, Iterable
from pathlib import Path

from dronesift.archive.catalogue import Catalogue
from dronesift.archive.results import Results
from dronesift.classes import ALARMS
from dronesift.common.files import stamp_of
from dronesift.report.portraits import picture_files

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
    pictures = {e.id: [results.folder / file for file in picture_files(e.take)] for e in entries}
    in_use = {path for paths in pictures.values() for path in paths}
    for path in results.folder.glob("pictures/live-*"):
        if path not in in_use and now_s - (stamp_of(path) or (0, 0))[1] / 1e9 > STRAY_S:
            path.unlink(missing_ok=True)

    clips = {
        video.source: [video.path(results.folder), results.state / f"{video.source}.parquet"]
        for video in catalogue.videos.values()
        if video.address
    }
    files = {*results.folder.glob("clips/*"), *results.folder.glob("pictures/*")}
    files |= set(results.state.glob("live-*"))
    # Or, once verdicts had filled the limit, no new alarm would keep its clip.
    for entry in (e for e in entries if e.id in judged):
        files.difference_update(pictures[entry.id], *(clips.get(g.source, ()) for g in entry.legs))
    over = _bytes(files) - limit_bytes
    kept = {leg.source for e in entries if e.id in judged or e.is_open for leg in e.legs}
    for source, paths in clips.items():
        if over > 0 and source not in kept:
            over -= _deleted(paths)
            catalogue.videos[source].address = ""
    for entry in entries:
        entry.video *= bool(catalogue.video_of(entry).address)
    others = [e for e in entries if e.id not in judged and e.label not in ALARMS and not e.is_open]
    for position, entry in enumerate(others):
        if over > 0 or len(others) - position > MAX_OTHER_EVENTS:
            over -= _deleted(pictures[entry.id])
            del catalogue.entries[entry.id]


def _bytes(files: Iterable[Path]) -> int:
    return sum(stamp[0] for stamp in map(stamp_of, files) if stamp)


def _deleted(files: list[Path]) -> int:
    size = _bytes(files)
    for path in files:
        path.unlink(missing_ok=True)
    return size
