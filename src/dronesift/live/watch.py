"""Run a worker for each camera until told to stop, and start again any that dies or hangs."""

import multiprocessing
import signal
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import wait
from pathlib import Path

from dronesift.archive.masks import drawn_masks
from dronesift.archive.results import Results
from dronesift.archive.run import finished_model
from dronesift.common.environment import environment
from dronesift.common.files import write_bytes
from dronesift.common.parallel import THREAD_VARIABLES
from dronesift.dataset.discovery import clip_name
from dronesift.live.addresses import Address
from dronesift.live.logbook import Logbook
from dronesift.live.outbox import Outbox
from dronesift.live.receivers import Mqtt, Receiver, StandardOutput, Webhook
from dronesift.live.settings import Camera, cameras_of
from dronesift.live.worker import work
from dronesift.models.weights import SHIPPED

RESTART_S = 2.0
HUNG_S = 120.0  # without a word from a worker whose camera is up
STOPPING_S, SENDING_S = 10.0, 3.0
SAVE_S, PUBLISH_S, HEARTBEAT_S = 1.0, 2.0, 60.0


def watch(
    sources: Sequence[str],
    out: Path,
    model: Path | None = None,
    min_score: float | None = None,
    webhook: str | None = None,
    mqtt: str | None = None,
    keep_gb: float = 10,
) -> None:
    """Until SIGTERM or Ctrl-C. See docs/watch.md."""
    cameras, results = cameras_of(sources, model, min_score), Results(out)
    models = [finished_model(camera.model, camera.min_score) for camera in cameras]
    hook = Address.parse(webhook, ("https", "http"), "--webhook") if webhook else None
    broker = Address.parse(mqtt, ("mqtt", "mqtts"), "--mqtt") if mqtt else None
    first_file, stop = cameras[0].model or SHIPPED, threading.Event()
    about = {
        "root": ", ".join(camera.name for camera in cameras),
        "model": {"file": clip_name(Path(first_file.name))},
        "settings": {"min_score": models[0][1], "ignore": []},
    }
    with results.claimed(live=True):
        drawn_masks(results)  # a slip in either file is told now
        results.verdicts().read()
        receivers: list[Receiver] = [StandardOutput()]
        receivers += [Webhook(hook)] if hook else []
        receivers += [Mqtt(broker)] if broker else []
        outboxes = [Outbox(results.state / "outbox", receiver) for receiver in receivers]
        if models[0][0].classifier:
            with suppress(OSError):
                write_bytes(results.model, first_file.read_bytes())
        for number in signal.SIGINT, signal.SIGTERM:
            signal.signal(number, lambda *_: stop.set())

        classes = tuple(name for each, _ in models for name in each.card.classes)
        logbook = Logbook(results, classes, outboxes, about)
        logbook.save_state()
        logbook.publish(keep_gb * 1e9)
        logbook.resume([camera.name for camera in cameras])
        keeper = threading.Thread(target=_keep, args=(logbook, keep_gb * 1e9, stop), daemon=True)
        keeper.start()
        _supervise([_Worker(camera, logbook) for camera in cameras], stop)
        keeper.join()
        logbook.save_state()
        logbook.publish(keep_gb * 1e9, stopped=True)
        for outbox in outboxes:
            outbox.close(SENDING_S)


class _Worker:
    def __init__(self, camera: Camera, logbook: Logbook) -> None:
        self.camera, self.logbook = camera, logbook
        self.start()

    def start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        done_ns = self.logbook.state.done_ns.get(self.camera.name)
        arguments = self.camera, self.logbook.results.folder, done_ns, theirs
        self.process = context.Process(target=work, args=arguments, daemon=True)
        with environment(dict.fromkeys(THREAD_VARIABLES, "1")):
            self.process.start()
        theirs.close()
        self.heard_s = time.monotonic()

    def listen(self, stopping: bool) -> None:
        self.heard_s = time.monotonic()
        try:
            self.logbook.hear(self.camera.name, self.pipe.recv())
        except (EOFError, OSError):
            self.pipe.close()
            self.process.kill()
            self.process.join()
            if not stopping:
                self.logbook.camera_was_lost(self.camera.name, "its worker died")

    def tend(self) -> None:
        silent_s = time.monotonic() - self.heard_s
        if self.pipe.closed and silent_s > RESTART_S:
            self.start()
        elif (
            silent_s > HUNG_S
            and self.logbook.is_up(self.camera.name)
            and isinstance(self.camera.source, Address)
        ):
            self.process.kill()


def _supervise(workers: list[_Worker], stop: threading.Event) -> None:
    def listen() -> None:
        ready = wait([worker.pipe for worker in workers if not worker.pipe.closed], 0.2)
        for worker in workers:
            if worker.pipe in ready:
                worker.listen(stop.is_set())

    try:
        while not stop.is_set():
            listen()
            for worker in workers:
                worker.tend()
        for worker in workers:
            with suppress(OSError):
                worker.pipe.send("stop")
        deadline = time.monotonic() + STOPPING_S
        while time.monotonic() < deadline and not all(worker.pipe.closed for worker in workers):
            listen()
    finally:
        for worker in workers:
            worker.process.kill()


def _keep(logbook: Logbook, limit_bytes: float, stop: threading.Event) -> None:
    published_s, took_s = time.monotonic(), 0.0
    while not stop.wait(SAVE_S):
        logbook.save_state()
        # With very many events it takes a while, and must not become the main work.
        wait_s = max(PUBLISH_S if logbook.is_stale else HEARTBEAT_S, 30 * took_s)
        if (started := time.monotonic()) - published_s >= wait_s:
            logbook.publish(limit_bytes)
            published_s = time.monotonic()
            took_s = published_s - started
