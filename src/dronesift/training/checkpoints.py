"""Where a killed training run picks up."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from dronesift.common.files import digest, replacing
from dronesift.training import distributed


@contextmanager
def checkpoints(home: Path, *depends_on: object) -> Iterator[Path]:
    """A folder that only a run with the same inputs, params and code finds again.

    Keep `home` out of the stage's outputs, which DVC deletes before a run. Success empties it.
    """
    folder = home / digest(*depends_on)
    if not distributed.is_main_process():
        yield folder
        return
    for other in home.glob("*"):
        if other != folder:
            shutil.rmtree(other)
    folder.mkdir(parents=True, exist_ok=True)
    yield folder
    shutil.rmtree(home)


class Checkpoint:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._every_s = float(os.environ.get("DRONESIFT_CHECKPOINT_S", 60))
        self._saved = time.monotonic()

    def load(self) -> dict[str, Any] | None:
        return torch.load(self.path, "cpu", weights_only=True) if self.path.exists() else None

    def due(self) -> bool:
        return time.monotonic() - self._saved >= self._every_s

    def save(self, state: dict[str, Any]) -> None:
        with replacing(self.path) as scratch, scratch.open("wb") as file:
            try:
                torch.save(state, file)
            except RuntimeError as error:  # how torch passes on a failed write
                raise error.__context__ or error from None
        self._saved = time.monotonic()
