"""A folder that a recorder is still writing. Its files play one after another, as one stream."""

import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import av

from dronesift.archive.contents import contents_of
from dronesift.archive.results import written_by_a_scan
from dronesift.common.files import stamp_of
from dronesift.dataset.discovery import clip_name, walk
from dronesift.live.packets import CameraDown, Packet, Timeline
from dronesift.video.containers import LOCAL_OPTIONS, declared_seconds, open_container

POLL_S = 0.25
SETTLED_S = 2.0  # without a write, after which a file that has a successor is finished
STALL_S = 30.0  # without a write, or 2.5 times the last file's length if that is more
LATE_FILES = 3  # waiting, from which on it is falling behind


class RecorderFolder:
    def __init__(
        self,
        folder: Path,
        out: Path,
        stop: threading.Event,
        done_ns: int | None,
        tell: Callable[[int, str | None], None],
    ) -> None:
        """It takes what was written after `done_ns`; with None, the newest file and what follows.

        `tell` is given each finished file's time, and what was wrong with it.
        """
        self.folder, self._out, self._stop, self._tell = folder, out, stop, tell
        self.late_s = 0.0
        self._timeline, self._stall_s = Timeline(), STALL_S
        self._done: dict[Path, int] = {}  # by size: one that grows again is read again
        self._others: dict[Path, object] = {}  # that are not video, by stamp
        files = self._waiting()
        for path, changed_ns in files[:-1] if done_ns is None else files:
            if done_ns is None or changed_ns <= done_ns:
                self._done[path] = _size(path)

    def packets(self) -> Generator[Packet, None, None]:
        idle_since = time.monotonic()
        while not self._stop.is_set():
            started = time.monotonic()
            if files := self._waiting():
                self.late_s = float(len(files) >= LATE_FILES)
                yield from self._packets_of(files[0][0])
                idle_since = time.monotonic()
            elif time.monotonic() - idle_since > self._stall_s:
                raise CameraDown("nothing new has been written in its folder")
            else:  # a large archive takes long to list
                self._stop.wait(max(POLL_S, 10 * (time.monotonic() - started)))

    def _packets_of(self, path: Path) -> Iterator[Packet]:
        fault = None
        try:
            while not (
                self._is_finished(path) or _plays_as_it_grows(path) or declared_seconds(path)
            ):
                self._stop.wait(POLL_S)
            if self._is_finished(path) or not _plays_as_it_grows(path):
                yield from self._finished_file(path)
            else:
                with (
                    path.open("rb") as file,
                    av.open(
                        _Tail(file, lambda: self._is_finished(path)),
                        "r",
                        options=LOCAL_OPTIONS | {"analyzeduration": "500000"},
                    ) as video,
                ):
                    for packet in self._timeline.packets(video, live=False):
                        yield packet._replace(wall_s=time.time())
        except (av.FFmpegError, OSError, CameraDown) as error:
            why = getattr(error, "strerror", error)
            fault = f"{clip_name(Path(path.name))} could not be read: {why}"
        if not self._stop.is_set():
            self._done[path] = _size(path)
            self._tell((stamp_of(path) or (0, 0))[1], fault)

    def _finished_file(self, path: Path) -> Iterator[Packet]:
        length_s, first_s = declared_seconds(path), None
        start_s, self._stall_s = path.stat().st_mtime - length_s, max(STALL_S, 2.5 * length_s)
        with open_container(path) as video:
            for packet in self._timeline.packets(video, live=False):
                if self._stop.is_set():
                    return
                first_s = packet.shown_s if first_s is None else first_s
                yield packet._replace(wall_s=start_s + packet.shown_s - first_s)

    def _is_finished(self, path: Path) -> bool:
        still_s = time.time() - path.stat().st_mtime
        if self._stop.is_set() or still_s > STALL_S:
            return True
        return still_s > SETTLED_S and any(other != path for other, _ in self._waiting())

    def _waiting(self) -> list[tuple[Path, int]]:
        """Oldest first, each with the time of its last write."""

        def is_ours(path: Path) -> bool:
            return path == self._out or path.name.startswith(".") or written_by_a_scan(path)

        found = {
            path: stamp_of(path)
            for _, files in walk(self.folder, lambda _: None, is_ours)
            for path in files
        }
        if found:  # or the share has only dropped out
            self._done = {path: size for path, size in self._done.items() if path in found}
            self._others = {path: each for path, each in self._others.items() if path in found}
        waiting = []
        for path, stamp in found.items():
            if stamp and stamp[0] != self._done.get(path, 0) and stamp != self._others.get(path):
                with suppress(OSError):
                    if contents_of(path) == "other":
                        self._others[path] = stamp
                    else:
                        waiting.append((path, stamp[1]))
        return sorted(waiting, key=lambda each: each[::-1])


def _size(path: Path) -> int:
    return (stamp_of(path) or (0, 0))[0]


def _plays_as_it_grows(path: Path) -> bool:
    """All do but a plain MP4, whose index comes last."""
    with path.open("rb") as file:
        head = file.read(1 << 16)
    return len(head) >= 8 and (head[4:8] != b"ftyp" or b"mvex" in head)


class _Tail:
    """Its end is not the file's until that is finished."""

    def __init__(self, file: BinaryIO, is_finished: Callable[[], bool]) -> None:
        self._file, self._is_finished = file, is_finished

    def read(self, size: int = -1) -> bytes:
        while not (content := self._file.read(size)) and not self._is_finished():
            time.sleep(POLL_S)
        return content or self._file.read(size)
