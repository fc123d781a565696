"""Which recording follows which."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from dronesift.archive.origins import Origin
from dronesift.archive.outcome import Outcome
from dronesift.archive.recordings import Recording

MAX_VIEW_CHANGE = 3  # grey levels on average, from one file's last picture to the next one's first
MAX_CAMERAS = 64  # whose files take turns in one folder
NUMBER = re.compile(r"((?:camera|cam|channel|ch)[ _-]?\d+)|\d+", re.IGNORECASE)
TAGS = re.compile(r"\[[A-Z]\]")  # with which Dahua says why it recorded
MAX_RATE_CHANGE = 1.5  # times
MAX_CLOCK_GAP_S = 2.0  # names hold whole seconds


class _File(NamedTuple):
    recording: Recording
    outcome: Outcome
    origin: Origin


def consecutive(
    outcomes: Mapping[Recording, Outcome], origins: Mapping[Recording, Origin]
) -> Iterator[tuple[Recording, Recording]]:
    """By the clock, where it is known, and then by names that differ only in numbers."""
    files = [_File(recording, outcomes[recording], origins[recording]) for recording in outcomes]
    timed = sorted((f for f in files if f.origin.start), key=lambda file: file.origin.clock_s)
    by_clock = dict(_pairs(timed, lambda file: file.origin.camera, _follows_by_clock))
    yield from by_clock.items()
    followers = set(by_clock.values())
    for before, after in _pairs(files, _name_without_numbers, _follows_by_view):
        if before not in by_clock and after not in followers:
            yield before, after


def _pairs(
    files: Iterable[_File],
    series_of: Callable[[_File], str],
    follows: Callable[[_File, _File], bool],
) -> Iterator[tuple[Recording, Recording]]:
    waiting: dict[tuple[str, int], list[_File]] = defaultdict(list)
    for file in files:
        unfollowed = waiting[series_of(file), file.recording.stream]
        if file.outcome.damage or not file.outcome.frames:  # it may be any camera's
            unfollowed.clear()
            continue
        for position in reversed(range(len(unfollowed))):
            if _alike(unfollowed[position], file) and follows(unfollowed[position], file):
                yield unfollowed.pop(position).recording, file.recording
                break
        unfollowed[:] = [*unfollowed[-MAX_CAMERAS:], file]


def _name_without_numbers(file: _File) -> str:
    return NUMBER.sub(lambda found: found[1] or "#", TAGS.sub("", file.recording.file))


def _alike(before: _File, after: _File) -> bool:
    first, second = before.outcome, after.outcome
    slower, faster = sorted(each.frames / each.length_s for each in (first, second))
    one_camera = before.origin.camera == after.origin.camera and first.size == second.size
    return one_camera and faster <= MAX_RATE_CHANGE * slower


def _follows_by_clock(before: _File, after: _File) -> bool:
    elapsed_s = after.origin.clock_s - before.origin.clock_s
    on_time = elapsed_s > 0 and abs(elapsed_s - before.outcome.length_s) <= MAX_CLOCK_GAP_S
    return on_time and (bool(after.origin.camera) or _same_view(before.outcome, after.outcome))


def _follows_by_view(before: _File, after: _File) -> bool:
    """A name alone would not do: a number may be a time or a camera."""
    clock_has_decided = before.origin.named and after.origin.named
    return not clock_has_decided and _same_view(before.outcome, after.outcome)


def _same_view(before: Outcome, after: Outcome) -> bool:
    return bool(np.abs(np.subtract(before.views[-1], after.views[0])).mean() <= MAX_VIEW_CHANGE)
