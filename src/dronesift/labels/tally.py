"""Every box that is read is either used, or set aside for a stated reason."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from dronesift.labels.model import ClipLabels


@dataclass
class Tally:
    read: int = 0
    used: int = 0
    set_aside: dict[str, int] = field(default_factory=dict)

    def set_aside_for(self, reason: str, count: int) -> None:
        if count:
            self.set_aside[reason] = self.set_aside.get(reason, 0) + int(count)

    def add(self, other: "Tally") -> None:
        self.read, self.used = self.read + other.read, self.used + other.used
        for reason, count in other.set_aside.items():
            self.set_aside_for(reason, count)

    def __str__(self) -> str:
        reasons = "; ".join(f"{count} {reason}" for reason, count in self.set_aside.items())
        total = (
            f"{self.read} boxes read = {self.used} used + {sum(self.set_aside.values())} set aside"
        )
        return total + (f" ({reasons})" if reasons else "")


def unused(parts: Iterable[ClipLabels], reason: str) -> Tally:
    tally = Tally(sum(len(part.boxes) for part in parts))
    tally.set_aside_for(reason, tally.read)
    return tally
