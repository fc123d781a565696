"""What report.html and `dronesift review` are given to show."""

from collections.abc import Mapping
from datetime import UTC, datetime
from itertools import accumulate
from typing import Any

import numpy as np

from dronesift.archive.catalogue import Catalogue, Entry
from dronesift.archive.groups import look_alikes
from dronesift.archive.identity import places_at
from dronesift.archive.origins import time_at
from dronesift.archive.verdicts import Verdict
from dronesift.classes import NOTHING, TARGET, UNKNOWN

PATH_POINTS = 8


def page_data(catalogue: Catalogue) -> dict[str, Any]:
    """The timeline is the clock if every video's start is known. If not, they lie end to end."""
    videos = list(catalogue.videos.values())
    zero = next((video.start for video in videos if video.start), None)
    by_clock = bool(zero or catalogue.live) and all(
        video.start or not video.length_s for video in videos
    )
    starts = list(accumulate((video.length_s or 1 for video in videos), initial=0.0))
    if by_clock and zero:
        starts = [_clock_s(video.start or zero, zero) for video in videos]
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
        "live": catalogue.live,
        "files": [
            {"name": video.file + f" (stream {video.stream})" * bool(video.stream)}
            | {"at": round(start_s, 3), "length": video.length_s, "time": time_at(video.start, 0)}
            | video.model_dump(include={"source", "camera", "size", "complete", "current"})
            for video, start_s in zip(videos, starts, strict=False)
        ],
        "gaps": [
            {"at": _clock_s(gap.start, zero or gap.start), "length": gap.seconds}
            for gap in catalogue.gaps.values()
        ],
        "events": list(map(card, catalogue.entries.values(), counted)),
    }


def verdict_data(verdicts: Mapping[str, Verdict]) -> dict[str, Verdict]:
    return {name: verdict for name, verdict in verdicts.items() if any(verdict)}


def _clock_s(time: datetime, first: datetime) -> float:
    """As the first video's clock would read, so that the page needs no time zones."""
    on_its_clock = time.astimezone(first.tzinfo) if time.tzinfo and first.tzinfo else time
    return on_its_clock.replace(tzinfo=UTC).timestamp()


def _thinned(entry: Entry) -> list[int]:
    if len(entry.path) <= PATH_POINTS:
        return [round(n) for _, *place in entry.path for n in place]
    times = np.linspace(entry.start_s, entry.path[-1][0], PATH_POINTS)
    return places_at(times, entry).round().astype(int).ravel().tolist()
