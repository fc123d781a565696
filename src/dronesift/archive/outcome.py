"""What became of one recording."""

from typing import Literal

from pydantic import BaseModel

from dronesift.events.event import Event


class Outcome(BaseModel):
    status: Literal["ok", "partial", "refused", "not scanned"]
    why: str = ""
    cure: str = "Export it again."
    frames: int = 0
    length_s: float = 0  # to the end of the last frame decoded
    skipped_s: float = 0  # of that: where the recorder paused, or frames were lost
    lost_s: float = 0  # to damage, there or past the end, as far as the file tells
    damaged: bool = False
    streams: int = 1  # of video, in its file
    guessed_fps: float | None = None
    searched_frames: int = 0
    searched_share: float = 0  # summed over the frames
    size: tuple[int, int] = (0, 0)
    views: list[list[int]] = []  # the first and the last picture, tiny: a camera is known by them
    events: list[Event] = []  # of any length
    events_key: str = ""  # of the threshold and the code that made them from the detections


NOT_SCANNED = Outcome(status="not scanned", why="the scan has not finished", cure="Run it again.")
