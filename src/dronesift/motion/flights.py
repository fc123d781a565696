"""Link detections into flights: one object of one class, from when it appears until it has gone."""

import math
from dataclasses import dataclass, field

import numpy as np

from dronesift.boxes import NO_TRACK, Detections
from dronesift.motion.tracker import MIN_REACH_PX, greedy_pairs

MAX_GAP_S = 2.0
MAX_SPEED_PX = 150  # a second, while out of sight; a track can be followed at any speed
PATH_STEP_S, MAX_PATH_POINTS = 0.2, 64

Point = tuple[float, float, float]  # time, x, y


@dataclass(eq=False)
class Flight:
    number: int
    label: str
    path: list[Point] = field(default_factory=list)  # thinned; the last is the latest sighting
    size: float = 0  # of its latest box
    track: int = NO_TRACK
    score: float = 0  # its highest
    seen_s: float = 0  # without the gaps

    @property
    def start_s(self) -> float:
        return self.path[0][0]

    @property
    def end_s(self) -> float:
        return self.path[-1][0]

    def strain(self, point: Point) -> float:
        """At most 1 if it could be there by then. `point` is on this flight's clock."""
        gap_s = point[0] - self.end_s
        reach = 1.5 * max(self.size, MIN_REACH_PX) + MAX_SPEED_PX * gap_s
        return math.dist(point[1:], self.path[-1][1:]) / reach if gap_s <= MAX_GAP_S else math.inf

    def add(self, point: Point) -> None:
        path = self.path
        step_s = max(PATH_STEP_S, (point[0] - path[0][0]) / MAX_PATH_POINTS * 2) if path else 0
        if len(path) > 1 and path[-1][0] - path[-2][0] < step_s:
            path.pop()
        elif len(path) == MAX_PATH_POINTS:
            del path[1:-1:2]
        path.append(point)


class FlightLinker:
    def __init__(self) -> None:
        self._open: list[Flight] = []
        self._started = 0

    def update(self, time_s: float, step_s: float, found: Detections) -> list[Flight]:
        """The flight of each detection. `step_s` is the time since the last frame searched."""
        boxes, labels, tracks = found.boxes.tolist(), found.labels.tolist(), found.tracks.tolist()
        points = [(time_s, x + w / 2, y + h / 2) for x, y, w, h in boxes]
        costs = np.full((len(found), len(self._open)), np.inf)
        for row, (point, label, track) in enumerate(zip(points, labels, tracks, strict=True)):
            for column, flight in enumerate(self._open):
                if flight.label == label:
                    same = track == flight.track != NO_TRACK and time_s - flight.end_s <= MAX_GAP_S
                    costs[row, column] = -1 if same else flight.strain(point)
        columns = dict(greedy_pairs(costs, 1))
        flights = []
        for row, score in enumerate(found.scores.tolist()):
            if row not in columns:
                self._open.append(Flight(self._started, labels[row]))
                self._started += 1
            flight = self._open[columns.get(row, -1)]
            flight.add(points[row])
            flight.size, flight.track = max(boxes[row][2:]), tracks[row]
            flight.score = max(flight.score, score)
            flight.seen_s += min(step_s, MAX_GAP_S)
            flights.append(flight)
        return flights

    def ended(self, time_s: float = math.inf) -> list[Flight]:
        """Hand over the flights that nothing from `time_s` on can continue."""
        over = [flight for flight in self._open if time_s - flight.end_s > MAX_GAP_S]
        self._open = [flight for flight in self._open if flight not in over]
        return over
