"""Which recording follows which."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from dronesift.archive.outcome import Outcome
from dronesift.archive.recordings import Recording

MAX_VIEW_CHANGE = 3  # grey levels on average, from one file's last picture to the next one's first
MAX_CAMERAS = 64  # whose files take turns in one folder
NUMBER = re.compile(r"((?:camera|cam|channel|ch)[ _-]?\d+)|\d+", re.IGNORECASE)
TAGS = re.compile(r"\[[A-Z]\]")  # with which Dahua says why it recorded
MAX_RATE_CHANGE = 1.5  # times


def consecutive(outcomes: Mapping[Recording, Outcome]) -> Iterator[tuple[Outcome, Outcome]]:
    """A file follows another whose path differs only in numbers, and whose last
    picture is its first. Names alone would not do: a number may be a time or a camera."""
    series = defaultdict(list)
    for recording, outcome in outcomes.items():
        pattern = NUMBER.sub(lambda found: found[1] or "#", TAGS.sub("", recording.file))
        series[pattern, recording.stream].append(outcome)
    for files in series.values():
        unfollowed: list[Outcome] = []
        for outcome in files:
            if (
                outcome.damaged or not outcome.frames
            ):  # part of it is missing, and it may be any camera's
                unfollowed.clear()
                continue
            for position in reversed(range(len(unfollowed))):
                if _same_view(unfollowed[position], outcome):
                    yield unfollowed.pop(position), outcome
                    break
            unfollowed = [*unfollowed[-MAX_CAMERAS:], outcome]


def _same_view(before: Outcome, after: Outcome) -> bool:
    change = np.abs(np.subtract(before.views[-1], after.views[0])).mean()
    slower, faster = sorted(each.frames / each.length_s for each in (before, after))
    alike = before.size == after.size and faster <= MAX_RATE_CHANGE * slower
    return alike and bool(change <= MAX_VIEW_CHANGE)
