"""A results folder's videos and events, as the pages, `learn` and `dataset` read them.

On disk it is JSON lines: a header, and then a video, an event or a gap on each. A later line
replaces an earlier one for the same thing, so a live camera only appends.
"""

import json
import os
from base64 import b64decode, b64encode
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple, Self
from urllib.parse import quote, unquote_to_bytes

import numpy as np
import pandas as pd
from pydantic import BaseModel, ValidationError

from dronesift.archive.origins import time_at
from dronesift.boxes import Array, Size
from dronesift.common.errors import DronesiftError
from dronesift.common.files import append_line
from dronesift.events.event import Event, Point
from dronesift.video.decoder import UnreadableVideo
from dronesift.video.keyframes import Keyframe

FORMAT_VERSION = 1
COLUMNS = [
    "event", "file", "start_s", "end_s", "label", "score", "duration_s", "end_file", "clip", "path",
    "id", "stream", "camera", "start_time", "end_time",
]  # fmt: skip


class Video(BaseModel):
    source: str  # names it, whatever the scan's root
    file: str
    clip: str
    address: str  # its path, with bytes escaped as in a URL. Empty if nothing was kept
    stream: int = 0
    size: Size = (0, 0)
    length_s: float = 0
    complete: bool = True  # whether all of it was searched
    camera: str = ""
    start: datetime | None = None
    keyframes: list[Keyframe] = []
    current: bool = True  # False if it is only here for the sake of a verdict

    def path(self, folder: Path) -> Path:
        """A relative address is in the results folder."""
        if not self.address:
            raise UnreadableVideo(
                Path(self.file), "only alarms have clips, for as long as there is room"
            )
        return folder / os.fsdecode(unquote_to_bytes(self.address))


def address_of(path: Path) -> str:
    return quote(os.fsencode(path))


class Leg(NamedTuple):
    """The part of an event that is in one video."""

    source: str
    detections: str  # the file in .scan/ that has its boxes
    track: int
    start_s: float
    end_s: float
    offset_s: float = 0  # from the start of the event's first video to the start of this one


class Entry(BaseModel):
    id: str
    label: str
    score: float
    target_chance: float  # on average, that it flies and is the target
    path: list[Point]  # on the clock of its first video
    size: float
    legs: list[Leg]
    take: str  # names its pictures
    video: str = ""  # a clip of it, in the folder
    impressions: list[str] = []
    network: str = ""  # a digest of the one that gave them
    is_open: bool = False  # a live alarm that has not ended
    current: bool = True  # False if the latest scan did not raise it

    @classmethod
    def of(cls, event: Event, legs: list[Leg], take: str) -> Self:
        return cls(
            id=event.id,
            label=event.label,
            score=round(event.score, 3),
            target_chance=round(event.weighed_s / (event.seen_s or 1), 3),
            path=[(round(time_s, 3), round(x, 1), round(y, 1)) for time_s, x, y in event.path],
            size=round(max(event.size), 1),
            legs=legs,
            take=take,
            impressions=packed(event.impressions),
        )

    @property
    def start_s(self) -> float:
        return self.path[0][0]

    @property
    def duration_s(self) -> float:
        return round(self.path[-1][0] - self.start_s, 3)


class Gap(BaseModel):
    """A time in which a live camera was not watched."""

    camera: str
    why: str
    start: datetime
    end: datetime | None = None  # None while it lasts
    skipped_s: float | None = None  # where that is only a part of it

    @property
    def seconds(self) -> float:
        return self.skipped_s or ((self.end or datetime.now(UTC)) - self.start).total_seconds()


def packed(impressions: Iterable[Sequence[float]]) -> list[str]:
    return [b64encode(np.array(row, "<f2").tobytes()).decode() for row in impressions]


def unpacked(impressions: Iterable[str]) -> Array:
    return np.array([np.frombuffer(b64decode(row), "<f2") for row in impressions], np.float32)


@dataclass
class Catalogue:
    classes: tuple[str, ...] = ()
    videos: dict[str, Video] = field(default_factory=dict)  # by source
    entries: dict[str, Entry] = field(default_factory=dict)  # by id
    gaps: dict[tuple[str, datetime], Gap] = field(default_factory=dict)  # by camera and start
    live: bool = False  # whether it is `watch`'s

    def add(self, *items: Video | Entry | Gap) -> None:
        for item in items:
            if isinstance(item, Video):
                self.videos[item.source] = item
            elif isinstance(item, Entry):
                self.entries[item.id] = item
            else:
                self.gaps[item.camera, item.start] = item

    def video_of(self, entry: Entry) -> Video:
        return self.videos[entry.legs[0].source]

    def label_counts(self) -> dict[str, int]:
        """Of its current events, the commonest first."""
        return dict(Counter(e.label for e in self.entries.values() if e.current).most_common())

    def row(self, entry: Entry) -> dict[str, Any]:
        """As events.csv has it, but for its number."""
        first, last = self.video_of(entry), self.videos[entry.legs[-1].source]
        return {
            "file": first.file,
            "start_s": entry.start_s,
            "end_s": round(entry.legs[-1].end_s, 3),
            "label": entry.label,
            "score": entry.score,
            "duration_s": entry.duration_s,
            "end_file": last.file,
            "clip": first.clip,
            "path": json.dumps(entry.path, separators=(",", ":")),
            "id": entry.id,
            "stream": first.stream,
            "camera": first.camera,
            "start_time": time_at(first.start, entry.start_s),
            "end_time": time_at(first.start, entry.path[-1][0]),
        }

    def event_table(self) -> pd.DataFrame:
        current = (entry for entry in self.entries.values() if entry.current)
        rows = [{"event": number} | self.row(entry) for number, entry in enumerate(current, 1)]
        return pd.DataFrame(rows, columns=COLUMNS)

    def text(self) -> str:
        header = json.dumps(
            {"format_version": FORMAT_VERSION, "classes": self.classes, "live": self.live}
        )
        lines = map(_line, [*self.videos.values(), *self.entries.values(), *self.gaps.values()])
        return "\n".join([header, *lines, ""])

    def append(self, path: Path, *items: Video | Entry | Gap) -> None:
        """To its file."""
        if not path.exists():
            append_line(path, Catalogue(self.classes, live=self.live).text().strip())
        append_line(path, "\n".join(map(_line, items)))

    @classmethod
    def read(cls, *paths: Path) -> Self:
        """Those that exist, as one."""
        catalogue = cls()
        for path in filter(Path.exists, paths):
            for number, fields in _lines(path):
                if fields.get("format_version", 0) > FORMAT_VERSION:
                    raise DronesiftError(f"{path}: written by a newer dronesift. Upgrade to go on.")
                try:
                    if "classes" in fields:
                        catalogue.classes, catalogue.live = tuple(fields["classes"]), fields["live"]
                    else:
                        kind = Entry if "id" in fields else Gap if "why" in fields else Video
                        catalogue.add(kind.model_validate(fields))
                except ValidationError as error:
                    raise DronesiftError(
                        f"{path}, line {number}: damaged. Delete the line, and scan again."
                    ) from error
        return catalogue


def _line(item: BaseModel) -> str:
    return item.model_dump_json(exclude_defaults=True)


def _lines(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                yield number, json.loads(line)
            except ValueError:
                continue  # blank, or cut short by a kill
