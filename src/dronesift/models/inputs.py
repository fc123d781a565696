"""From pictures to what a network is fed. Training and streaming both come through here."""

import cv2
import numpy as np

from dronesift.boxes import Array
from dronesift.motion.flow import flow_to_hsv


def window_indices(centre: int, offsets: list[int], frames: int) -> Array:
    """The frames around `centre`. At a clip's ends, the end frame repeats."""
    return np.clip(np.add(offsets, centre), 0, frames - 1)


def resized(pictures: Array, size: tuple[int, int] | None) -> Array:
    """uint8 (n, 3, h, w) at (width, height). Area averaging keeps a trace of small targets."""
    if size is None or size == pictures.shape[:1:-1]:
        return pictures
    planes = np.ascontiguousarray(pictures).reshape(-1, *pictures.shape[2:])
    scaled = [cv2.resize(plane, size, interpolation=cv2.INTER_AREA) for plane in planes]
    return np.stack(scaled).reshape(len(pictures), 3, size[1], size[0])


def detector_input(frames: Array, flows: Array | None, size: tuple[int, int] | None) -> Array:
    """Frames (n, 3, h, w) and the quantised flows between them (n - 1, 2, h, w), as one stack."""
    return resized(frames if flows is None else np.concatenate([frames, flow_to_hsv(flows)]), size)
