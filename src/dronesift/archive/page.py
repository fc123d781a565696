"""What report.html and `dronesift review` are given to show."""

from collections.abc import Mapping
from datetime import UTC
from itertools import accumulate
from typing import Any

import numpy as np

from dronesift.archive.catalogue import Catalogue, Entry, Video
from dronesift.archive.groups import look_alikes
from dronesift.archive.identity import places_at
from dronesift.archive.origins import Origin, time_at
from dronesift.archive.verdicts import Verdict
from dronesift.classes import NOTHING, TARGET, UNKNOWN

PATH_POINTS = 8


def page_data(catalogue: Catalogue) -> dict[str, Any]:
    """The timeline is the clock if every video's start is known. If not, they lie end to end."""
    videos = list(catalogue.videos.values())
    timed = [video for video in videos if video.start]
    by_clock = bool(timed) and all(video.start or not video.length_s for video in videos)
    starts = list(accumulate((video.length_s or 1 for video in videos), initial=0.0))
    if by_clock:
        starts = [_clock_s(video if video.start else timed[0], timed[0]) for video in videos]
    numbers, groups = {video.source: n for n, video in enumerate(videos)}, look_alikes(catalogue)
    counted = accumulate(entry.current for entry in catalogue.entries.values())

    def card(entry: Entry, number: int) -> dict[str, Any]:
        return {
            "id": entry.id,
            "number": number if entry.current else None,
            "label": entry.label,
            "score": entry.score,
            "chance": entry.target_chance,
            "files": [numbers[leg.source] for leg in entry.legs],
            "start": entry.start_s,
            "length": entry.duration_s,
            "take": entry.take,
            "video": entry.video,
            "path": _thinned(entry),
            "group": groups[entry.id],
        }

    return {
        "target": TARGET,
        "unknown": UNKNOWN,
        "nothing": NOTHING,
        "classes": catalogue.classes,
        "byClock": by_clock,
        "files": [
            {"name": video.file + f" (stream {video.stream})" * bool(video.stream)}
            | {"at": round(start_s, 3), "length": video.length_s, "time": time_at(video.start, 0)}
            | video.model_dump(include={"source", "camera", "size", "complete", "current"})
            for video, start_s in zip(videos, starts, strict=False)
        ],
        "gaps": [],
        "events": list(map(card, catalogue.entries.values(), counted)),
    }


def verdict_data(verdicts: Mapping[str, Verdict]) -> dict[str, Verdict]:
    return {name: verdict for name, verdict in verdicts.items() if any(verdict)}


def _clock_s(video: Video, first: Video) -> float:
    """As the first video's clock would read, so that the page needs no time zones."""
    assert video.start and first.start
    offset = first.start.replace(tzinfo=first.start.tzinfo or UTC).utcoffset()
    ahead_s = offset.total_seconds() if offset and video.start.tzinfo else 0
    return (Origin(start=video.start).clock_s or 0) + ahead_s


def _thinned(entry: Entry) -> list[int]:
    if len(entry.path) <= PATH_POINTS:
        return [round(n) for _, *place in entry.path for n in place]
    times = np.linspace(entry.start_s, entry.path[-1][0], PATH_POINTS)
    return places_at(times, entry).round().astype(int).ravel().tolist()
