"""A flight keeps its id when another model finds it, and so it keeps its verdict."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from dronesift.archive.catalogue import Catalogue, Entry
from dronesift.boxes import Array
from dronesift.classes import ALARMS

SAMPLES = 32  # of the time that two events share
MIN_REACH_PX = 16


def carry_over(
    earlier: Catalogue, now: Catalogue, verdicts: Mapping[str, str], finished: bool
) -> Catalogue:
    """`now`, under the ids that `earlier` had, and with the judged events that it lacks.

    Until the scan has `finished`, it keeps the others too: their videos may not have had a turn.
    """
    names = _earlier_ids(earlier, now, verdicts)
    merged = Catalogue(now.classes, dict(now.videos))
    merged.add(*(e.model_copy(update={"id": names.get(e.id, e.id)}) for e in now.entries.values()))
    for entry in earlier.entries.values():
        if entry.id not in merged.entries and (entry.id in verdicts or not finished):
            videos = [earlier.videos[leg.source] for leg in entry.legs]
            merged.add(entry.model_copy(update={"current": False}))
            for video in (video for video in videos if video.source not in merged.videos):
                merged.add(video.model_copy(update={"current": False}))
    return merged


def unraised_alarms(catalogue: Catalogue, verdicts: Mapping[str, str]) -> list[Entry]:
    """Those that a person confirmed, in videos of the latest scan, which has no alarm there."""
    entries = catalogue.entries.values()
    lacking = [e for e in entries if not e.current and verdicts.get(e.id) in ALARMS]
    alarms = [entry for entry in entries if entry.current and entry.label in ALARMS]
    raised = {old.id for old, _, _ in _overlaps(catalogue, lacking, catalogue, alarms)}
    return [e for e in lacking if e.id not in raised and catalogue.video_of(e).current]


def _earlier_ids(earlier: Catalogue, now: Catalogue, verdicts: Mapping[str, str]) -> dict[str, str]:
    old = [entry for entry in earlier.entries.values() if entry.id not in now.entries]
    new = [entry for entry in now.entries.values() if entry.id not in earlier.entries]
    overlaps = sorted(
        _overlaps(earlier, old, now, new), key=lambda pair: (pair[0].id not in verdicts, -pair[2])
    )
    names: dict[str, str] = {}
    taken = set()
    for before, after, shared_s in overlaps:
        # A dismissal must never pass to a longer flight that only crosses the place.
        confirmed = verdicts.get(before.id) in ALARMS
        needed_s = min(before.duration_s, after.duration_s) if confirmed else after.duration_s
        if shared_s >= needed_s / 2 and after.id not in names and before.id not in taken:
            names[after.id] = before.id
            taken.add(before.id)
    return names


def _overlaps(
    earlier: Catalogue, old: list[Entry], now: Catalogue, new: list[Entry]
) -> Iterator[tuple[Entry, Entry, float]]:
    """Pairs that were in one place together, and for how long. An archive may have moved."""
    by_video: dict[object, list[Entry]] = defaultdict(list)
    for entry in old:
        video = earlier.video_of(entry)
        by_video[video.source].append(entry)
        by_video[video.file, video.stream, video.length_s].append(entry)
    for after in new:
        video = now.video_of(after)
        for before in by_video[video.source] or by_video[video.file, video.stream, video.length_s]:
            start_s = max(before.start_s, after.start_s)
            end_s = min(before.path[-1][0], after.path[-1][0])
            if start_s <= end_s:
                times = np.linspace(start_s, end_s, SAMPLES)
                apart = np.hypot(*(places_at(times, before) - places_at(times, after)).T)
                if (near := apart <= max(before.size, after.size, MIN_REACH_PX)).any():
                    yield before, after, float(near.mean() * (end_s - start_s))


def places_at(times: Array, entry: Entry) -> Array:
    known, *axes = np.transpose(entry.path)
    return np.column_stack([np.interp(times, known, axis) for axis in axes])
