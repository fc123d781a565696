"""What is known of a clip once it has been decoded to its end."""

from dataclasses import dataclass
from statistics import median
from typing import Literal


@dataclass(frozen=True)
class VideoInfo:
    width: int
    height: int
    times: list[float]  # of every decoded frame, in seconds from the first
    # How many leading frames labels can be trusted on. After damage or a change of size, tools
    # disagree on frame numbers or coordinates, so a label there may belong to another picture.
    usable_frames: int
    damage: list[str]
    image_names: list[str]  # file stems, where the clip is made of images
    guessed_fps: float | None = None  # where the source has no times

    @property
    def frames(self) -> int:
        return len(self.times)

    @property
    def status(self) -> Literal["ok", "partial"]:
        return "partial" if self.damage else "ok"

    @property
    def fps(self) -> float | None:
        """The usual rate, which a gap in the recording does not change."""
        steps = [b - a for a, b in zip(self.times, self.times[1:], strict=False)]
        if not steps:
            return None
        # Containers round times to a millisecond, so average the steps instead of taking one.
        limit = 1.5 * median(steps)
        usual = [step for step in steps if step < limit]
        return len(usual) / sum(usual)
