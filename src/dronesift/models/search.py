"""What the stream asks of a family's way of searching, and what it gets back."""

from typing import Annotated, Any, NamedTuple, Protocol

from pydantic import Field, PositiveFloat

from dronesift.boxes import Array
from dronesift.common.schema import Settings
from dronesift.detections import Detections
from dronesift.events.settings import EventSettings
from dronesift.tracking.settings import NamingSettings, TrackerSettings
from dronesift.video.window import Window

VERSION_1_FPS = 30  # what `delay_frames` counted


class SearchSettings(Settings):
    """`search` in params.yaml: all that shapes results between the weights and the events."""

    tracks: bool = False
    delay_s: Annotated[float, Field(ge=0, le=10)] = 0.4
    camera_motion: bool = True
    min_fps: PositiveFloat = 1.8
    tracker: TrackerSettings = TrackerSettings()
    naming: NamingSettings = NamingSettings()
    events: EventSettings = EventSettings()

    @classmethod
    def migrated(cls, fields: dict[str, Any]) -> dict[str, Any]:
        if not isinstance(frames := fields.get("delay_frames"), int):
            return fields
        others = {key: value for key, value in fields.items() if key != "delay_frames"}
        return others | {"delay_s": frames / VERSION_1_FPS}

    @property
    def uses_gpu(self) -> bool:
        return True

    @property
    def skips_frames(self) -> bool:
        """Whether its search can go without some frames, over which the tracks then coast."""
        return False


class Finding(NamedTuple):
    detections: Detections
    searched_share: float  # of the work that every pixel would take
    searched: bool  # False where it was skipped, so that no detections is no answer
    measures: dict[str, float]  # a gate's raw figures


class Search(Protocol):
    """Serves one unbroken run of frames of one size at a time.

    A family's `search` module makes one with `start(model, settings)`.
    """

    delay: int  # how many frames it may hold, to fill a batch

    def look(
        self, window: Window, expected: Array, wanted: bool, hidden: Array | None
    ) -> list[Finding]:
        """Take the next frame, and return the findings that are ready, in order.

        `expected` has a box for each place where the tracker would like it to look. It may skip a
        frame that is not `wanted`, and pixels that are `hidden`.
        """

    def finish(self) -> list[Finding]:
        """Return the findings that are left, and get ready for another run."""
