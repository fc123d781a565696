"""Progress and time left: a bar on a terminal, a line now and then in a log."""

import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TypeVar

from rich.console import Console
from rich.markup import escape
from rich.progress import Progress

Item = TypeVar("Item")

LOG_EVERY_S = 20
POLL_S = 1.0


def progress(
    items: Iterable[Item],
    what: str,
    total: int,
    as_share: bool = False,
    note: Callable[[], str] = str,
) -> Iterator[Item]:
    """`note` says how the work is going, once an item is done."""
    if sys.stderr.isatty():
        with Progress(console=Console(stderr=True)) as bar:
            task = bar.add_task(escape(what), total=total)
            for item in items:
                yield item
                bar.update(task, advance=1, description=escape(f"{what} {note()}".strip()))
        return
    started = logged = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        now = time.monotonic()
        if now - logged >= LOG_EVERY_S:
            left = timedelta(seconds=round((now - started) / done * max(total - done, 0)))
            count = f"{done / total:.0%}" if as_share else f"{done}/{total}"
            print(
                f"{what}: {count}, {left} left, {note()}".rstrip(", "), file=sys.stderr, flush=True
            )
            logged = now


@contextmanager
def polled_progress(share_done: Callable[[], float], what: str) -> Iterator[None]:
    """For work that other processes do. What was done before the block does not count."""
    over, before = threading.Event(), share_done()

    def thousandths() -> Iterator[None]:
        shown = 0
        while shown < 1000:
            done = 1 if over.wait(POLL_S) else (share_done() - before) / (1 - before or 1)
            if over.is_set() and not sys.stderr.isatty():
                return
            yield from [None] * (int(1000 * done) - shown)
            shown = max(int(1000 * done), shown)

    showing = threading.Thread(
        target=lambda: list(progress(thousandths(), what, 1000, True)), daemon=True
    )
    showing.start()
    try:
        yield
    finally:
        over.set()
        showing.join()
