"""A camera that sends pictures may still be blind."""

from collections import OrderedDict

import cv2
import numpy as np

from dronesift.boxes import Array
from dronesift.video.frame import Frame

SAMPLE_STEP = 4  # pixels
BLANK_LEVELS, BLANK_S = 4, 5.0
FROZEN_LEVELS, FROZEN_S = 16, 10.0  # an encoder redraws a frozen picture a little at each keyframe
BLANK, FROZEN = "its picture is blank", "its picture is frozen"


class PictureCheck:
    """It lasts across connections, so that a camera is not taken to be well for reconnecting."""

    def __init__(self) -> None:
        self._reference: Array = np.zeros(0, np.uint8)
        self._seen: OrderedDict[int, None] = OrderedDict()  # digests of pictures much like that one
        self._blank_s = self._frozen_s = 0.0

    def fault(self, frame: Frame, step_s: float) -> tuple[str, float] | None:
        """What is wrong, and for how long it has been."""
        size = [max(side // SAMPLE_STEP, 1) for side in frame.size]
        sample = cv2.resize(frame.pixels.luma, size, interpolation=cv2.INTER_NEAREST)
        darkest, lightest, *_ = cv2.minMaxLoc(sample)
        self._blank_s = (self._blank_s + step_s) * (lightest - darkest <= BLANK_LEVELS)
        same_shape = sample.shape == self._reference.shape
        if not same_shape or cv2.norm(sample, self._reference, cv2.NORM_INF) > FROZEN_LEVELS:
            self._reference, self._frozen_s = sample, 0
            self._seen.clear()
        elif (name := hash(sample.tobytes())) in self._seen:
            self._frozen_s += step_s
        else:  # a live sensor's noise never repeats
            self._seen[name], self._frozen_s = None, self._frozen_s * (self._frozen_s >= FROZEN_S)
            if len(self._seen) > 1000:
                self._seen.popitem(last=False)
                self._frozen_s = 0
        if self._blank_s >= BLANK_S:
            return BLANK, self._blank_s
        return (FROZEN, self._frozen_s) if self._frozen_s >= FROZEN_S else None
