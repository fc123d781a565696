"""What every stage script does first."""

import gc
import sys
from collections.abc import Callable
from pathlib import Path

from dronesift import __version__
from dronesift.common.errors import DronesiftError, exit_on_error, exit_on_interrupt
from dronesift.common.fingerprint import package_digest
from dronesift.project.params import Params, read_params

# DVC cannot depend on an installed package, so a project's first stage depends on this file.
PIN = Path("dronesift.lock")


def installed_pin() -> str:
    return f"dronesift {__version__} code {package_digest()}\n"


def run_stage(main: Callable[..., None]) -> None:
    """Call `main(params, *arguments)`."""
    gc.freeze()  # imports are never garbage, and going over torch's again takes seconds
    with exit_on_error(), exit_on_interrupt():
        main(checked_params(), *sys.argv[1:])


def checked_params() -> Params:
    if PIN.exists() and (pinned := PIN.read_text().strip()) != installed_pin().strip():
        raise DronesiftError(
            f"{PIN}: the project is pinned to {pinned}, but this is {installed_pin().strip()}. "
            "Install the pinned version, or run `dronesift upgrade`."
        )
    return read_params(Path("params.yaml"))
