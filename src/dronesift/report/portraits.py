"""What a page shows of each track: a zoomed loop, and the whole scene. Both are cut as it flies."""

from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from dronesift.boxes import Array
from dronesift.detections import Detections
from dronesift.events.event import Take
from dronesift.report.drawing import write_picture
from dronesift.video.frame import Frame

# A loop is one JPEG of square cells in a row, which a page steps through. Encoding video for each
# event would cost as much as finding it.
CELLS, CELL_PX, CELL_S = 16, 96, 0.09
ZOOM, MIN_VIEW_PX = 1.8, 48  # a cell shows this many box sizes
SCENE_PX = 640
RETAKE_GAIN = 0.1  # in score
CLEAR_PX = 24
GONE_S = 2.0


def scene_file(name: str) -> str:
    return f"pictures/{name}.jpg"


def loop_file(name: str) -> str:
    return f"pictures/{name}-loop.jpg"


def picture_files(name: str) -> tuple[str, str]:
    return scene_file(name), loop_file(name)


@dataclass
class _Filming:
    frame: int
    time_s: float
    side: int
    scene: Array
    cells: list[Array] = field(default_factory=list)
    worth: float = 0  # the mean over a whole loop, so that a short one is worth less
    due_s: float = 0
    saved_cells: int = 0


@dataclass
class _Subject:
    seen_s: float
    best: _Filming | None = None
    rolling: _Filming | None = None


class Portraits:
    """Its memory does not grow with the footage, but for the list of `takes`."""

    def __init__(self, folder: Path, prefix: str, min_score: float) -> None:
        self.folder, self.prefix, self.min_score = folder, prefix, min_score
        self._subjects: dict[int, _Subject] = {}
        self._takes: dict[str, Take] = {}

    def update(self, frame: Frame, found: Detections) -> None:
        for track in [t for t, s in self._subjects.items() if frame.time_s - s.seen_s > GONE_S]:
            self._save(track, self._subjects.pop(track))
        scores, scene = found.scores, None
        for row in np.flatnonzero(scores >= self.min_score).tolist():
            subject = self._subjects.setdefault(int(found.tracks[row]), _Subject(frame.time_s))
            subject.seen_s, box = frame.time_s, found.boxes[row]
            worth = float(scores[row]) / (1 if _is_clear(frame, box) else 2)
            if not subject.rolling and (
                not subject.best or worth > subject.best.worth + RETAKE_GAIN
            ):
                side = int(min(max(ZOOM * box[2:].max(), MIN_VIEW_PX), *frame.size))
                scene = frame.shrunk(SCENE_PX) if scene is None else scene
                subject.rolling = _Filming(frame.index, frame.time_s, side, scene)
            if (take := subject.rolling) and frame.time_s >= take.due_s:
                take.cells.append(zoomed(frame, box, take.side))
                take.worth, take.due_s = take.worth + worth / CELLS, frame.time_s + CELL_S
                if not subject.best or take.worth > subject.best.worth:
                    subject.best = take
                if len(take.cells) == CELLS:
                    subject.rolling = None

    def takes(self) -> list[Take]:
        """Write the best so far of each track. Returns all that are new since the last call."""
        for track, subject in self._subjects.items():
            self._save(track, subject)
        takes, self._takes = self._takes, {}
        return list(takes.values())

    def _save(self, track: int, subject: _Subject) -> None:
        if not (take := subject.best) or take.saved_cells == len(take.cells):
            return
        name, cells = f"{self.prefix}-{take.frame}-{track}", take.cells
        strip = np.hstack([cells[n * len(cells) // CELLS] for n in range(CELLS)])
        write_picture(self.folder / loop_file(name), strip, quality=85)
        if not take.saved_cells:
            write_picture(self.folder / scene_file(name), take.scene, quality=70)
        take.saved_cells = len(cells)
        self._takes[name] = Take(name, track, take.time_s, take.worth)


def zoomed(frame: Frame, box: Array, side: int, pixels: int = CELL_PX) -> Array:
    region = frame.region_around(box[:2] + box[2:] / 2, (side, side))
    how = cv2.INTER_CUBIC if side < pixels else cv2.INTER_AREA
    return cv2.resize(cv2.merge(list(frame.rgb(region))), (pixels, pixels), interpolation=how)


def _is_clear(frame: Frame, box: Array) -> bool:
    """Most flights are first seen at the edge, and half hidden."""
    x, y, width, height = box.tolist()
    return bool(min(x, y, frame.width - x - width, frame.height - y - height) >= CLEAR_PX)
