"""What a camera's worker tells the process that keeps the results."""

from typing import Literal, NamedTuple

from dronesift.archive.catalogue import Entry, Video


class Sighting(NamedTuple):
    video: Video
    entry: Entry
    alert: Literal["start", "end"] | None  # None for an event that has never been an alarm
    box: tuple[float, float, float, float]  # where it was last
    jpeg: bytes


class Status(NamedTuple):
    why: str  # that it is not being watched; empty when it is again
    wall_s: float


class Skipped(NamedTuple):
    """Footage that came and was not searched."""

    why: str
    start_s: float
    end_s: float


class Note(NamedTuple):
    text: str


class Heartbeat(NamedTuple):
    wall_s: float  # up to which it has watched
    late_s: float


class Finished(NamedTuple):
    """A recorder's file, by the time of its last write."""

    changed_ns: int


News = Sighting | Video | Status | Skipped | Note | Heartbeat | Finished
