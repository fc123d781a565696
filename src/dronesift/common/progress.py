"""Progress and time left: a bar on a terminal, a line now and then in a log."""

import sys
import time
from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import TypeVar

from rich.console import Console
from rich.markup import escape
from rich.progress import track

Item = TypeVar("Item")

LOG_EVERY_S = 20


def progress(items: Iterable[Item], what: str, total: int) -> Iterator[Item]:
    if sys.stderr.isatty():
        yield from track(items, escape(what), total, console=Console(stderr=True))
        return
    started = logged = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        now = time.monotonic()
        if now - logged >= LOG_EVERY_S:
            left = timedelta(seconds=round((now - started) / done * max(total - done, 0)))
            print(f"{what}: {done}/{total}, {left} left", file=sys.stderr, flush=True)
            logged = now
