"""Do the labels lie where the picture moves? Finds frame offsets and wrong frame rates."""

from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from dronesift.boxes import Array

BASELINE = 4  # frames before and after that a frame is compared with
WORKING_BOX_PX = 12  # pictures are shrunk until a typical box is this wide
PEAKS = 10  # kept for each frame
MIN_PEAK = 0.25  # grey levels, after smoothing
MAX_SHIFT = 30
USUAL_RATES = (10, 12, 12.5, 15, 20, 24, 25, 30, 50, 60)
MIN_BOXES = 20
ON_TARGET = 0.25  # box sizes from a peak


class MotionPeaks:
    """The few strongest spots of change in each frame, found without looking at the labels."""

    def __init__(self, box_px: float) -> None:
        self._scale = min(WORKING_BOX_PX / box_px, 1.0)
        self._recent: deque[Array] = deque(maxlen=2 * BASELINE + 1)
        self._peaks: list[Array] = []

    def push(self, grey: Array) -> None:
        size = [max(round(side * self._scale), 3) for side in grey.shape[::-1]]
        self._recent.append(cv2.resize(grey, size, interpolation=cv2.INTER_AREA))
        self._peaks.append(np.full((PEAKS, 2), np.nan, np.float32))
        if len(self._recent) == self._recent.maxlen:
            before, now, after = self._recent[0], self._recent[BASELINE], self._recent[-1]
            # What differs from both sides is where the object is now, not where it was or will be.
            change = np.minimum(cv2.absdiff(now, before), cv2.absdiff(now, after)).astype(
                np.float32
            )
            # A moving camera changes all the ground. A target stands out from what is round it.
            around = cv2.blur(change, (2 * WORKING_BOX_PX + 1,) * 2)
            found = _maxima(cv2.GaussianBlur(change, (0, 0), WORKING_BOX_PX / 6) - 2 * around)
            found = _centred(found[:PEAKS], now)
            self._peaks[-1 - BASELINE][: len(found)] = found * np.divide(grey.shape[::-1], size)

    def positions(self) -> Array:
        """(frames, PEAKS, 2): x and y in source pixels, NaN where there are fewer."""
        return np.stack(self._peaks)


def _centred(peaks: Array, grey: Array) -> Array:
    """Moves each peak to the middle of the object that it lies on, if one stands out there.

    A slow object of one shade changes only at its rim, and a peak on the rim reads as a delay.
    """
    contrast = cv2.absdiff(grey, cv2.medianBlur(grey, 2 * WORKING_BOX_PX + 1)).astype(np.float32)
    objects = _maxima(cv2.GaussianBlur(contrast, (0, 0), WORKING_BOX_PX / 5))
    if not len(objects):
        return peaks
    apart = np.linalg.norm(peaks[:, None] - objects, axis=2)
    on_object = apart.min(axis=1) < WORKING_BOX_PX / 2
    return np.where(on_object[:, None], objects[apart.argmin(axis=1)], peaks)


def _maxima(heat: Array) -> Array:
    """x and y to a fraction of a pixel, the highest first."""
    is_peak = (heat == cv2.dilate(heat, np.ones((5, 5), np.uint8))) & (heat > MIN_PEAK)
    y, x = np.add(np.nonzero(is_peak[1:-1, 1:-1]), 1)
    best = np.argsort(-heat[y, x])
    y, x = y[best], x[best]

    def vertex(low: Array, high: Array) -> Array:
        offset: Array = (high - low) / np.maximum(2 * (2 * heat[y, x] - low - high), 1e-6)
        return offset + 0.5  # to the pixel's centre

    return np.column_stack(
        [x + vertex(heat[y, x - 1], heat[y, x + 1]), y + vertex(heat[y - 1, x], heat[y + 1, x])]
    )


@dataclass(frozen=True)
class Misalignment:
    """Label frame n fits video frame `n * fps / label_fps + shift`."""

    shift: int
    label_fps: float
    fps: float

    def __str__(self) -> str:
        if self.label_fps != self.fps:
            return f"labelled at {self.label_fps:g} fps, video is {self.fps:.4g}"
        frames = "frame" if abs(self.shift) == 1 else "frames"
        return (
            f"labels fit best {abs(self.shift)} {frames} {'later' if self.shift > 0 else 'earlier'}"
        )


def find_misalignment(peaks: Array, frames: Array, boxes: Array, fps: float) -> Misalignment | None:
    """None when the labels fit as they are, and also when the motion cannot tell."""
    centres, sizes = boxes[:, :2] + boxes[:, 2:] / 2, np.sqrt(boxes[:, 2] * boxes[:, 3])
    if not len(boxes) or np.ptp(centres, axis=0).max() < ON_TARGET * np.median(sizes):
        return None  # boxes that stay put fit at any time

    def misses(guess: Misalignment) -> Array:
        """From each box's centre to the nearest peak, in box sizes. NaN where a frame has none."""
        at = np.round(frames * fps / guess.label_fps).astype(int) + guess.shift
        inside = (at >= 0) & (at < len(peaks))
        offsets = (peaks[at * inside] - centres[:, None]) / sizes[:, None, None]
        nearest = np.nan_to_num(np.hypot(*offsets.T).T, nan=np.inf).argmin(axis=1)
        return np.where(inside[:, None], offsets[np.arange(len(at)), nearest], np.nan)

    guesses = [Misalignment(shift, fps, fps) for shift in range(-MAX_SHIFT, MAX_SHIFT + 1) if shift]
    guesses += [Misalignment(0, rate, fps) for rate in USUAL_RATES if abs(rate / fps - 1) > 0.01]
    stated = misses(Misalignment(0, fps, fps))
    gains = [_gain(stated, misses(guess), abs(guess.shift)) for guess in guesses]
    return guesses[int(np.argmax(gains))] if max(gains) > 0 else None


def _gain(stated: Array, guessed: Array, shift: int) -> float:
    """How many times better the guess fits than the labels as stated; 0 unless it is convincing."""
    both = np.isfinite(stated[:, 0] + guessed[:, 0])
    # Where neither comes near a peak, the target did not show, and the frame says nothing.
    both &= np.fmin(np.hypot(*stated.T), np.hypot(*guessed.T)) < 1
    if both.sum() < max(MIN_BOXES, 0.3 * len(stated)):
        return 0
    distance, wobble = np.transpose([_fit(stated[both]), _fit(guessed[both])])
    if distance[1] > min(ON_TARGET, distance[0]):
        return 0
    # A target that shows only now and then fits some wrong guess in just as many other frames.
    hits = [(np.hypot(*misses.T) < ON_TARGET).sum() for misses in (stated, guessed)]
    if distance[0] > 2 * ON_TARGET and hits[1] < 1.5 * hits[0]:
        return 0
    # Boxes are drawn loosely and off-centre, so a steady miss must be large to count. A miss that
    # comes and goes with the target's turns is much stronger evidence.
    steadier = wobble[1] < 0.7 * wobble[0] and wobble[0] - wobble[1] > max(0.025, 0.01 * shift)
    closer = (
        distance[1] < 0.4 * distance[0]
        and distance[0] - distance[1] > max(0.12, 0.025 * shift)
        and wobble[1] < wobble[0] + 0.02
    )
    return (
        float((distance[0] + wobble[0] + 0.01) / (distance[1] + wobble[1] + 0.01))
        if steadier or closer
        else 0
    )


def _fit(misses: Array) -> tuple[float, float]:
    """The typical miss, and what is left of it once a constant offset is allowed."""
    wobbles = misses - np.median(misses, axis=0)
    return float(np.median(np.hypot(*misses.T))), float(np.median(np.hypot(*wobbles.T)))
