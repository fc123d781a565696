"""Changes that keep a window true: the same one for every frame, with flow and boxes to match."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from dronesift.boxes import Array
from dronesift.common.settings import TrainSettings


@dataclass(frozen=True)
class Window:
    frames: Array  # (n, 3, h, w) uint8
    flows: Array | None  # (n - 1, 2, h, w) int8
    boxes: Array  # (k, 4), in the middle frame
    classes: Array  # (k,)


def mirror(window: Window) -> Window:
    boxes = window.boxes.copy()
    boxes[:, 0] = window.frames.shape[-1] - boxes[:, 0] - boxes[:, 2]
    flows = window.flows
    if flows is not None:
        flows = _flip(flows)
        flows[:, 0] *= -1
    return Window(_flip(window.frames), flows, boxes, window.classes)


def _flip(pictures: Array) -> Array:
    rows = np.ascontiguousarray(pictures).reshape(-1, pictures.shape[-1])
    return cv2.flip(rows, 1).reshape(pictures.shape)


def reverse_time(window: Window) -> Window:
    flows = None if window.flows is None else -window.flows[::-1]
    return replace(window, frames=window.frames[::-1], flows=flows)


def recolour(window: Window, strength: float, rng: np.random.Generator) -> Window:
    """Another light and white balance, so that the sky's colour cannot stand for a class."""
    gains = np.exp(strength * (rng.uniform(-1, 1) + rng.uniform(-0.5, 0.5, 3)))
    shifts = 128 * strength * (rng.uniform(-1, 1) + rng.uniform(-0.5, 0.5, 3))
    tables = np.clip((np.arange(256) - 128) * gains[:, None] + 128.5 + shifts[:, None], 0, 255)
    frames = np.array(window.frames, order="C")
    for channel, table in enumerate(tables.astype(np.uint8)):
        for frame in frames:
            cv2.LUT(frame[channel], table, dst=frame[channel])
    return replace(window, frames=frames)


def scaled_boxes(window: Window, size: tuple[int, int]) -> Array:
    return window.boxes * np.tile(np.divide(size, window.frames.shape[:1:-1]), 2)


def rescale(window: Window, size: tuple[int, int]) -> Window:
    """For windows without flow, which would not be the flow of the resampled frames."""
    if size == window.frames.shape[:1:-1]:
        return window
    planes = window.frames.reshape(-1, *window.frames.shape[2:])
    frames = np.stack([cv2.resize(plane, size) for plane in planes]).reshape(
        -1, 3, size[1], size[0]
    )
    return Window(frames, None, scaled_boxes(window, size), window.classes)


def paste(window: Window, scene: Window) -> Window:
    """Lay a window's detail over another scene, so that a sky cannot stand for a class.

    Labels are loose boxes, not outlines, so all that differs from the mean colour is pasted.
    """
    detail = window.frames - window.frames.mean(axis=(0, 2, 3), keepdims=True).astype(np.int16)
    frames = np.clip(scene.frames + detail, 0, 255).astype(np.uint8)
    boxes = np.vstack([window.boxes, scene.boxes])
    return Window(frames, None, boxes, np.append(window.classes, scene.classes))


def hold_still(window: Window) -> Window:
    """As in a perfect hover, so that a model cannot lean on motion alone."""
    frames = window.frames[[len(window.frames) // 2] * len(window.frames)]
    return replace(window, frames=frames, flows=None if window.flows is None else 0 * window.flows)


def augment(window: Window, train: TrainSettings, rng: np.random.Generator) -> Window:
    if rng.random() < 0.5:
        window = mirror(window)
    if rng.random() < 0.5:
        window = reverse_time(window)
    if train.still_share and rng.random() < train.still_share:
        window = hold_still(window)
    return recolour(window, train.colour_jitter, rng) if train.colour_jitter else window
