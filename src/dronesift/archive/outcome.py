"""What became of one recording."""

from typing import Literal

from pydantic import BaseModel

from dronesift.events.event import Event, Take
from dronesift.video.keyframes import Keyframe


class Outcome(BaseModel):
    status: Literal["ok", "partial", "refused", "not scanned"]
    why: str = ""
    cure: str = "Export it again."

    # The video
    frames: int = 0
    size: tuple[int, int] = (0, 0)
    length_s: float = 0  # to the end of the last frame decoded
    skipped_s: float = 0  # of that: where the recorder paused, or frames were lost
    lost_s: float = 0  # to damage, there or past the end, as far as the file tells
    slow_s: float = 0  # at too low a rate
    longest_step_s: float = 0  # there
    damage: list[str] = []
    streams: int = 1  # of video, in its file
    guessed_fps: float | None = None
    created: str = ""  # as its metadata has it
    keyframes: list[Keyframe] = []
    views: list[list[int]] = []  # the first and the last picture, tiny: a camera is known by them

    # The search
    masks: list[str] = []  # the names of those that it ignored
    head: str = ""  # a digest of the classifier's last layer, which scored the detections
    searched_frames: int = 0
    searched_share: float = 0  # summed over the frames
    detections: str = ""  # the name of their file
    takes: list[Take] = []

    events: list[Event] = []  # of any length
    events_key: str = ""  # of all that made them from the detections

    def take_of(self, event: Event) -> Take | None:
        own = [
            take
            for take in self.takes
            if take.track == event.track and event.start_s <= take.time_s <= event.end_s
        ]
        return max(own, key=lambda take: take.worth, default=None)


NOT_SCANNED = Outcome(status="not scanned", why="the scan has not finished", cure="Run it again.")
