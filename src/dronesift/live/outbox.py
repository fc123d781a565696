"""Messages wait on disk for their receiver, and go in order, at least once."""

import json
import threading
from collections import deque
from contextlib import suppress
from pathlib import Path

from dronesift.common.errors import warn
from dronesift.common.files import write_text
from dronesift.live.receivers import Message, Receiver

FORMAT_VERSION = 1
FIRST_RETRY_S, MAX_RETRY_S = 0.25, 10.0


class Outbox:
    """Each has a thread, so that a slow receiver holds up nothing else."""

    def __init__(self, folder: Path, receiver: Receiver) -> None:
        self.folder, self.receiver = folder / f"v{FORMAT_VERSION}" / receiver.name, receiver
        self._waiting = deque(sorted(self.folder.glob("[0-9]*.json")))
        self._next = int(self._waiting[-1].stem) + 1 if self._waiting else 0
        self._unsaved: dict[Path, Message] = {}  # while the disk is full
        self._changed, self._closed = threading.Condition(), threading.Event()
        threading.Thread(target=self._deliver, daemon=True).start()

    def add(self, message: Message) -> None:
        with self._changed:
            path, self._next = self.folder / f"{self._next:012}.json", self._next + 1
            self._unsaved[path] = message
            self.save()
            self._waiting.append(path)
            self._changed.notify_all()

    def save(self) -> None:
        with self._changed, suppress(OSError):
            for path, message in list(self._unsaved.items()):
                write_text(path, json.dumps(message))
                del self._unsaved[path]

    def close(self, wait_s: float) -> None:
        with self._changed:
            if not self._changed.wait_for(lambda: not self._waiting, wait_s):
                self.save()
                warn(
                    f"{self.receiver.name}: {len(self._waiting)} messages wait for the next start."
                )
        self._closed.set()
        self.receiver.close()

    def _deliver(self) -> None:
        retry_s, said = FIRST_RETRY_S, ""
        while not self._closed.is_set():
            with self._changed:
                self._changed.wait_for(lambda: self._waiting)
                message = self._unsaved.get(path := self._waiting[0]) or _read(path)
            try:
                if message:
                    self.receiver.send(message)
            except OSError as error:
                if retry_s > 1 and said != (said := error.strerror or type(error).__name__):
                    warn(f"{self.receiver.name}: {said}. Its messages wait, and will be sent.")
                self._closed.wait(retry_s)
                retry_s = min(2 * retry_s, MAX_RETRY_S)
                continue
            retry_s, said = FIRST_RETRY_S, ""
            with self._changed:
                self._unsaved.pop(self._waiting.popleft(), None)
                with suppress(OSError):
                    path.unlink()
                self._changed.notify_all()


def _read(path: Path) -> Message | None:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        warn(f"{path}: has gone or is damaged, so it is not sent. events.csv has its event.")
        return None
