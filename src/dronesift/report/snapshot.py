"""An event's picture: a zoom on the object, beside the whole scene with its path."""

from collections.abc import Sequence

import cv2
import numpy as np

from dronesift.boxes import Array
from dronesift.report.drawing import FOUND, MIN_ZOOM_PX, WHITE, outline
from dronesift.video.frame import Frame

HEIGHT, SCENE_WIDTH = 160, 284


class Snapshot:
    """Holds only the two small pictures, since the path is known much later than the frame."""

    def __init__(self, frame: Frame, box: Array, score: float) -> None:
        self.score = score
        side = int(min(max(2 * box[2:].max(), MIN_ZOOM_PX), frame.width, frame.height))
        region = frame.region_around(box[:2] + box[2:] / 2, (side, side))
        self._zoom = _scaled(frame.rgb(region), (HEIGHT, HEIGHT), cv2.INTER_CUBIC)
        outline(self._zoom, (box - (*region[:2], 0, 0)) * HEIGHT / side, FOUND)
        self._scale = min(SCENE_WIDTH / frame.width, HEIGHT / frame.height)
        width, height = (max(int(n * self._scale), 1) for n in (frame.width, frame.height))
        self._scene = _scaled(frame.rgb(), (width, height), cv2.INTER_LINEAR)

    def with_path(self, path: Sequence[tuple[float, float]]) -> Array:
        """A ring marks where the path starts."""
        height, width = self._scene.shape[:2]
        left, top = HEIGHT + 2 + (SCENE_WIDTH - width) // 2, (HEIGHT - height) // 2
        picture = np.zeros((HEIGHT, HEIGHT + 2 + SCENE_WIDTH, 3), np.uint8)
        picture[:, :HEIGHT] = self._zoom
        picture[top : top + height, left : left + width] = self._scene
        points = np.round(np.add(np.multiply(path, self._scale), (left, top))).astype(np.int32)
        cv2.polylines(picture, [points], False, FOUND, 2, cv2.LINE_AA)
        cv2.circle(picture, points[0].tolist(), 4, WHITE, 1, cv2.LINE_AA)
        return picture


def _scaled(planes: Array, size: tuple[int, int], how: int) -> Array:
    return np.dstack([cv2.resize(plane, size, interpolation=how) for plane in planes])
