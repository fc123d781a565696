"""The error that users are meant to read, and how it reaches them."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager


class DronesiftError(Exception):
    """Bad input. The message names the file, the place and the cure."""


def warn(message: str) -> None:
    print(f"warning: {message}", file=sys.stderr, flush=True)


@contextmanager
def exit_on_error() -> Iterator[None]:
    """Turn what a user can fix (bad input, a full disk) into one line and exit status 1."""
    try:
        yield
    except (DronesiftError, OSError) as error:
        sys.exit(f"error: {error}")


@contextmanager
def exit_on_interrupt() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # a second one would only add a traceback
        print("Stopped. Run the same command again to go on from here.", file=sys.stderr)
        sys.exit(128 + signal.SIGINT)


@contextmanager
def collecting(errors: list[DronesiftError]) -> Iterator[None]:
    """Note bad input and go on, for callers that report every fault at once."""
    try:
        yield
    except DronesiftError as error:
        errors.append(error)
