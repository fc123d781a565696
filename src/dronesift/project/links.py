"""Spare DVC from copying the shards that are links to its cache.

Before a stage with a persisted output runs, DVC replaces each link in that output with a copy, in
case the stage writes into it. Ours never do. So the stage before moves the links aside, and the
stage itself takes them back.
"""

import shutil
from pathlib import Path

ASIDE = Path(".checkpoints/links")


def set_aside(folder: Path) -> None:
    for shard in folder.glob("*.npz"):
        if shard.is_symlink() or shard.stat().st_nlink > 1:
            (ASIDE / folder.name).mkdir(parents=True, exist_ok=True)
            shutil.move(shard, ASIDE / folder.name / shard.name)


def take_back(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for shard in (ASIDE / folder.name).glob("*.npz"):
        if shard.exists():  # a symbolic link may have outlasted the cache
            shutil.move(shard, folder / shard.name)
    shutil.rmtree(ASIDE / folder.name, ignore_errors=True)
