"""Changes that keep a window true: the same one for every frame, with flow and boxes to match."""

from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from dronesift.boxes import Array
from dronesift.models.device import upload
from dronesift.models.settings import TrainSettings


class Sample(NamedTuple):
    frames: Tensor  # (n, 3, h, w) uint8, on any device
    flows: Tensor | None  # (n - 1, 2, h, w) int8
    boxes: Array  # (k, 4), in the middle frame
    classes: Array  # (k,)
    box_weight: float = 1  # how much its boxes' edges count


def mirror(window: Sample) -> Sample:
    boxes = window.boxes.copy()
    boxes[:, 0] = window.frames.shape[-1] - boxes[:, 0] - boxes[:, 2]
    flows = window.flows
    if flows is not None:
        flows = flows.flip(-1)
        flows[:, 0] *= -1
    return Sample(window.frames.flip(-1), flows, boxes, window.classes)


def reverse_time(window: Sample) -> Sample:
    flows = None if window.flows is None else -window.flows.flip(0)
    return window._replace(frames=window.frames.flip(0), flows=flows)


def recolour(window: Sample, strength: float, rng: np.random.Generator) -> Sample:
    """Another light and white balance, so that the sky's colour cannot stand for a class."""
    gains = np.exp(strength * (rng.uniform(-1, 1) + rng.uniform(-0.5, 0.5, 3)))
    shifts = 128 * strength * (rng.uniform(-1, 1) + rng.uniform(-0.5, 0.5, 3))
    line = np.array([gains, shifts + 128.5 - 128 * gains], np.float32)[..., None, None]
    slope, offset = upload(torch.from_numpy(line), window.frames.device)
    frames = window.frames.float().mul_(slope).add_(offset).clamp_(0, 255)
    return window._replace(frames=frames.byte())


def scaled_boxes(window: Sample, size: tuple[int, int]) -> Array:
    return window.boxes * np.tile(np.divide(size, window.frames.shape[:1:-1]), 2)


def rescale(window: Sample, size: tuple[int, int]) -> Sample:
    """For crops without flow, which would not be the flow of the resampled frames."""
    if size == window.frames.shape[:1:-1]:
        return window
    how = cv2.INTER_AREA if 1.3 * size[0] < window.frames.shape[-1] else cv2.INTER_LINEAR
    planes = window.frames.flatten(0, 1).numpy()
    planes = np.stack([cv2.resize(plane, size, interpolation=how) for plane in planes])
    frames = torch.from_numpy(planes).unflatten(0, (-1, 3))
    return Sample(frames, None, scaled_boxes(window, size), window.classes)


def paste(window: Sample, scene: Sample) -> Sample:
    """Lay a window's detail over another scene, so that a sky cannot stand for a class.

    Labels are loose boxes, not outlines, so all that differs from the mean colour is pasted.
    """
    detail = window.frames.float()
    detail -= detail.mean((0, 2, 3), keepdim=True).floor()
    frames = detail.add_(scene.frames).clamp_(0, 255).byte()
    boxes = np.vstack([window.boxes, scene.boxes])
    return Sample(frames, None, boxes, np.append(window.classes, scene.classes))


def hold_still(window: Sample) -> Sample:
    """As in a perfect hover, so that a model cannot lean on motion alone."""
    frames = window.frames[len(window.frames) // 2].expand_as(window.frames)
    return window._replace(frames=frames, flows=None if window.flows is None else 0 * window.flows)


def augment(window: Sample, train: TrainSettings, rng: np.random.Generator) -> Sample:
    if rng.random() < 0.5:
        window = mirror(window)
    if rng.random() < 0.5:
        window = reverse_time(window)
    if train.still_share and rng.random() < train.still_share:
        window = hold_still(window)
    return recolour(window, train.colour_jitter, rng) if train.colour_jitter else window
