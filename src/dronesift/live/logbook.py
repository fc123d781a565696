"""All that the cameras tell: it is kept in the results folder, and alerts go out."""

import threading
import time
from base64 import b64encode
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, Literal
from uuid import uuid4

from pydantic import BaseModel

from dronesift.archive.catalogue import COLUMNS, Catalogue, Entry, Gap, Video
from dronesift.archive.publish import event_counts, tally, write_outputs
from dronesift.archive.recordings import FORMAT_VERSION
from dronesift.archive.results import Results
from dronesift.common.errors import DronesiftError, warn
from dronesift.common.files import write_text
from dronesift.live.news import Finished, Heartbeat, News, Note, Sighting, Skipped, Status
from dronesift.live.outbox import Outbox
from dronesift.live.retention import make_room
from dronesift.report.portraits import scene_file

NOT_RUNNING = "watch was not running"
REPEAT_S = 600  # before a note is said again
JOINED_GAPS_S = 30  # skipped stretches that come this close are listed as one
LISTED_GAPS = 100


class _State(BaseModel):
    """What the next start needs to know, by camera."""

    format_version: Literal[1] = 1
    watched_s: dict[str, float] = {}  # up to when
    late_s: dict[str, float] = {}
    done_ns: dict[str, int] = {}


class Logbook:
    def __init__(
        self,
        results: Results,
        classes: tuple[str, ...],
        outboxes: Sequence[Outbox],
        about: dict[str, Any],
    ) -> None:
        self.results, self.outboxes, self._about = results, outboxes, about
        self.catalogue = Catalogue.read(results.catalogue)
        self.catalogue.classes, self.catalogue.live = (
            tuple(dict.fromkeys([*classes, *self.catalogue.classes])),
            True,
        )
        self._state_file = results.state / "watch.json"
        exists = self._state_file.exists()
        self.state = (
            _State.model_validate_json(self._state_file.read_bytes()) if exists else _State()
        )
        self._down = {gap.camera: gap for gap in self.catalogue.gaps.values() if not gap.end}
        self._skipped: dict[str, Gap] = {}
        self._sessions: dict[str, Video] = {}
        self._notes: dict[str, float] = {}
        self._lock, self.is_stale = threading.RLock(), True

    def resume(self, cameras: Sequence[str]) -> None:
        """Say what the last run left unsaid."""
        for camera in cameras:
            if camera in self.state.watched_s:
                self.camera_was_lost(camera, NOT_RUNNING)
        for camera in self._down.keys() - cameras:
            self._keep(self._down.pop(camera).model_copy(update={"end": _time(time.time())}))

    def is_up(self, camera: str) -> bool:
        return camera not in self._down

    def camera_was_lost(self, camera: str, why: str) -> None:
        """Its worker can no longer end its alarms."""
        with self._lock:
            for entry in list(self.catalogue.entries.values()):
                if entry.is_open and (video := self.catalogue.video_of(entry)).camera == camera:
                    _, x, y = entry.path[-1]
                    box = x - entry.size / 2, y - entry.size / 2, entry.size, entry.size
                    self.hear(
                        camera,
                        Sighting(
                            video, entry.model_copy(update={"is_open": False}), "end", box, b""
                        ),
                    )
            self.hear(camera, Status(why, self.state.watched_s.get(camera, time.time())))

    def hear(self, camera: str, news: News) -> None:
        with self._lock:
            match news:
                case Sighting(video, entry, alert, box, jpeg):
                    self._keep(video, entry)
                    if alert:
                        self._send(alert, self._alarm(entry, box, jpeg))
                case Video():
                    self._keep(news)
                    if not news.address:
                        self._sessions[camera] = news
                case Status(why, wall_s) if why and camera not in self._down:
                    self._down[camera] = Gap(camera=camera, start=_time(wall_s), why=why)
                    self._keep(self._down[camera])
                    self._send("camera_down", _status(self._down[camera]))
                case Status("", wall_s) if gap := self._down.pop(camera, None):
                    gap.end = max(_time(wall_s), gap.start)
                    self._keep(gap)
                    self._send("camera_up", _status(gap))
                case Skipped(why, start_s, end_s):
                    self._skip(Gap(camera=camera, start=_time(start_s), end=_time(end_s), why=why))
                case Note(text):
                    self._note(f"{camera}: {text}.")
                case Heartbeat(wall_s, late_s):
                    self.state.watched_s[camera], self.state.late_s[camera] = (
                        wall_s,
                        round(late_s, 3),
                    )
                    if (session := self._sessions.get(camera)) and session.start:
                        session.length_s = max(round(wall_s - session.start.timestamp(), 3), 0)
                        self.catalogue.add(session)
                case Finished(changed_ns):
                    self.state.done_ns[camera] = changed_ns

    def save_state(self) -> None:
        for outbox in self.outboxes:
            outbox.save()
        with self._lock:
            text = self.state.model_dump_json()
        self._writing(lambda: write_text(self._state_file, text))

    def publish(self, limit_bytes: float, stopped: bool = False) -> None:
        """It may take seconds, so all but the catalogue is written without holding up alerts."""

        def write() -> None:
            with self._lock:
                whole = self.results.read_catalogue(self.catalogue)
                make_room(
                    self.results, whole, self.results.verdicts().labels(), limit_bytes, time.time()
                )
                self.catalogue.entries = {
                    n: e for n, e in self.catalogue.entries.items() if n in whole.entries
                }
                self.is_stale = False
                write_text(self.results.catalogue, self.catalogue.text())
                summary = self._summary(stopped)
            write_outputs(self.results, whole, summary)

        self._writing(write)

    def _alarm(self, entry: Entry, box: Sequence[float], jpeg: bytes) -> dict[str, Any]:
        picture = self.results.folder / scene_file(entry.take)
        return (
            {"event": list(self.catalogue.entries).index(entry.id) + 1}
            | self.catalogue.row(entry)
            | dict(zip("xywh", box, strict=True))
            | {"picture": str(picture) * bool(entry.take), "jpeg": b64encode(jpeg).decode()}
        )

    def _send(self, state: str, fields: dict[str, Any]) -> None:
        now = _time(time.time()).isoformat(timespec="milliseconds")
        message = {"state": state, "time": now} | dict.fromkeys(COLUMNS) | fields
        message |= {"message": uuid4().hex, "format_version": FORMAT_VERSION}
        for outbox in reversed(self.outboxes):  # what has been printed is safe for the others
            outbox.add(message)

    def _skip(self, gap: Gap) -> None:
        last = self._skipped.get(gap.camera)
        if (
            last
            and last.end
            and last.why == gap.why
            and (gap.start - last.end).total_seconds() < JOINED_GAPS_S
        ):
            gap = gap.model_copy(
                update={"start": last.start, "skipped_s": last.seconds + gap.seconds}
            )
        self._skipped[gap.camera] = gap
        self._keep(gap)
        self._note(f"{gap.camera}: {gap.why}.")

    def _keep(self, *items: Video | Entry | Gap) -> None:
        self.catalogue.add(*items)
        self.is_stale = True
        self._writing(lambda: self.catalogue.append(self.results.catalogue, *items))

    def _writing(self, write: Callable[[], None]) -> None:
        """Whatever cannot be written is still in memory, and the next `publish` tries again."""
        try:
            write()
        except (OSError, DronesiftError) as error:
            self._note(
                f"Results could not be written: {getattr(error, 'strerror', error)}. Alerts go on."
            )
            self.is_stale = True

    def _note(self, text: str) -> None:
        if time.time() - self._notes.get(text, 0) > REPEAT_S:
            self._notes[text], self.is_stale = time.time(), True
            with suppress(OSError):  # its log may be on the disk that is full
                warn(text)

    def _summary(self, stopped: bool) -> dict[str, Any]:
        gaps, (found, others) = list(self.catalogue.gaps.values()), tally(self.catalogue)
        lost_s = sum(gap.seconds for gap in gaps)
        state = f"DOWN: {', '.join(self._down)}. " if self._down else ""
        state += (
            f"{'Stopped' if stopped else 'Watching'}, as of {_time(time.time()):%Y-%m-%d %H:%M}"
        )
        missed = f" {lost_s / 60:.1f} min were not watched, and may hold drones." * bool(gaps)
        sessions = [video for video in self.catalogue.videos.values() if video.file == video.camera]
        notes = sorted(self._notes.items(), key=lambda note: -note[1])
        return self._about | {
            "format_version": FORMAT_VERSION,
            "complete": not gaps,
            "verdict": f"{state}: {found}.{others}{missed}",
            "hours_decoded": sum(video.length_s for video in sessions) / 3600,
            "hours_lost": lost_s / 3600,
            "detector_work_saved": None,
            "other_files": {},
            **event_counts(self.catalogue),
            "problems": [_problem(gap) for gap in gaps[: -LISTED_GAPS - 1 : -1]],
            "notes": [f"{_time(wall_s):%Y-%m-%d %H:%M} {text}" for text, wall_s in notes],
        }


def _time(wall_s: float) -> datetime:
    return datetime.fromtimestamp(wall_s).astimezone()


def _status(gap: Gap) -> dict[str, Any]:
    start, end = (t.isoformat(timespec="milliseconds") if t else "" for t in (gap.start, gap.end))
    return {"camera": gap.camera, "start_time": start, "end_time": end, "why": gap.why}


def _problem(gap: Gap) -> dict[str, Any]:
    return _status(gap) | {
        "file": f"{gap.camera}, from {gap.start:%Y-%m-%d %H:%M:%S}",
        "status": "not watched",
        "cure": "" if gap.end else "It is being tried again.",
        "hours_lost": gap.seconds / 3600,
    }
