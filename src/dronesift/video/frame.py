"""One picture of a clip."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from dronesift.boxes import Array


@dataclass(frozen=True)
class Frame:
    index: int  # counts the frames lost to damage too
    time_s: float
    width: int
    height: int
    convert: Callable[[], Array]  # costs more than decoding, so it waits until pixels are wanted

    @cached_property
    def rgb(self) -> Array:
        """The upright picture as uint8 planes, (3, height, width)."""
        return self.convert()
