"""A folder with a file for each clip, and an index of them."""

import json
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from dronesift.common.files import write_parquet
from dronesift.dataset.shards import Shard
from dronesift.video.info import VideoInfo

INDEX = "index.parquet"


def read_index(folder: Path) -> pd.DataFrame:
    return pd.read_parquet(folder / INDEX)


def open_shards(folder: Path, clips: Collection[str]) -> dict[str, Shard]:
    index = read_index(folder).set_index("clip")
    return {clip: Shard(folder / index.at[clip, "shard"]) for clip in clips}


def shard_info(shard: Shard) -> VideoInfo:
    return VideoInfo(**{key: value for key, value in shard.notes.items() if key != "camera"})


def stored_info(path: Path) -> VideoInfo:
    return VideoInfo(**json.loads(path.read_bytes())["video"])


def write_index(folder: Path, index: pd.DataFrame, files: str = "shard") -> None:
    """Then drop what its column of `files` no longer names, and a killed run's scraps."""
    write_parquet(folder / INDEX, index)
    wanted = set(index[files])
    for path in [*folder.glob("*.npz"), *folder.glob("*.json"), *folder.glob(".*.partial")]:
        if path.name not in wanted:
            path.unlink()
