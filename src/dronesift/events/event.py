"""One flight."""

from dataclasses import dataclass, field
from typing import NamedTuple

from dronesift.classes import ALARMS, TARGET, UNKNOWN
from dronesift.events.settings import EventSettings

PATH_STEP_S, MAX_PATH_POINTS = 0.2, 64
MAX_IMPRESSIONS = 6

Point = tuple[float, float, float]  # time, x, y


class Take(NamedTuple):
    """Pictures of a track."""

    name: str  # of its two files
    track: int
    time_s: float
    worth: float


@dataclass(eq=False)
class Event:
    """Its label and its seconds in sight come from the frames where it reached the threshold."""

    id: str  # the same after a rerun, whatever the threshold
    number: int  # within its video
    track: int
    impressions: list[list[float]] = field(default_factory=list)  # the track classifier's, thinned
    label: str = ""
    score: float = 0  # its highest
    weighed_s: float = 0  # its seconds in sight, each weighed by the chance that it is the target
    class_s: dict[str, float] = field(default_factory=dict)  # how long it was taken for each
    path: list[Point] = field(default_factory=list)  # thinned; the last is the latest sighting
    size: tuple[float, float] = (0, 0)  # of its latest box

    @property
    def start_s(self) -> float:
        return self.path[0][0]

    @property
    def end_s(self) -> float:
        return self.path[-1][0]

    @property
    def seen_s(self) -> float:
        """Without the gaps."""
        return sum(self.class_s.values())

    def lasted(self, seconds: float) -> bool:
        return bool(self.class_s) and self.seen_s >= seconds - 1e-6

    def add_point(self, point: Point) -> None:
        path = self.path
        step_s = max(PATH_STEP_S, (point[0] - path[0][0]) / MAX_PATH_POINTS * 2) if path else 0
        if len(path) > 1 and path[-1][0] - path[-2][0] < step_s:
            path.pop()
        elif len(path) == MAX_PATH_POINTS:
            del path[1:-1:2]
        path.append(point)

    def add_impression(self, impression: list[float]) -> None:
        """Each is a mean of the track so far, so the early ones differ most. The last is newest."""
        if len(self.impressions) == MAX_IMPRESSIONS:
            self.impressions.pop()
        self.impressions.append(impression)

    def add_class(self, label: str, seconds: float, settings: EventSettings) -> None:
        """What was the target for part of its life is one, and what may have been is unknown.

        That part is some seconds, or half of a short life. Otherwise the longest class wins.
        """
        class_s = self.class_s
        class_s[label] = class_s.get(label, 0) + seconds
        target_s, half_s = class_s.get(TARGET, 0), self.seen_s / 2
        if target_s > min(settings.target_s, half_s) - 1e-6:
            self.label = TARGET
        elif target_s + class_s.get(UNKNOWN, 0) > min(settings.unknown_s, half_s) - 1e-6:
            self.label = UNKNOWN
        else:
            self.label = max(sorted(class_s.keys() - ALARMS), key=class_s.__getitem__)
