"""One picture of a clip."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from dronesift.boxes import Array


@dataclass(frozen=True)
class Frame:
    """Converting pixels costs more than decoding them, so it waits until they are wanted."""

    index: int  # counts the frames lost to damage too
    time_s: float
    width: int
    height: int
    to_rgb: Callable[[], Array]
    to_luma: Callable[[], Array]

    @cached_property
    def rgb(self) -> Array:
        """The upright picture as uint8 planes, (3, height, width)."""
        return self.to_rgb()

    @property
    def luma(self) -> Array:
        """Upright uint8 brightness, nearly free. Its range is the source's: for change only."""
        return self.to_luma()
