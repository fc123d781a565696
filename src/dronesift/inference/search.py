"""What a stream asks of a model's way of searching, and what it gets back."""

from dataclasses import dataclass
from typing import Protocol

from dronesift.boxes import Detections
from dronesift.video.frame import Frame


@dataclass(frozen=True)
class Result:
    frame: int
    time_s: float
    searched: bool  # False where the gate or the caller passed over the frame
    detections: Detections
    measures: dict[str, float]  # the gate's raw figures


class Search(Protocol):
    """Serves one unbroken run of frames of one size."""

    delay: int  # in frames

    def look(self, window: list[Frame], wanted: bool) -> list[Result]:
        """Take the next frame, the middle one of `window`. Return the results that are ready."""

    def finish(self) -> list[Result]: ...
