"""Make and reuse shards. A shard is named by all that decides its content, and nothing else."""

from collections.abc import Collection, Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dronesift.boxes import Array
from dronesift.common.errors import DronesiftError, warn
from dronesift.common.facts import ClipFacts
from dronesift.common.files import code_digest, digest, write_parquet
from dronesift.common.parallel import map_clips
from dronesift.common.progress import progress
from dronesift.common.settings import FlowSettings
from dronesift.dataset.discovery import find_clips
from dronesift.dataset.shards import CHUNK, Shard, write_shard
from dronesift.motion.flow import grey, quantised_flow
from dronesift.video.reader import ClipReader

INDEX = "index.parquet"
SHARD_CODE = ("dataset/extraction.py", "dataset/shards.py")


def extract_frames(root: Path, out: Path) -> int:
    """Bring `out` up to date with a dataset folder. Returns how many shards it had to make."""
    code = code_digest(*SHARD_CODE, "video/*.py", "common/facts.py")
    clips = find_clips(root)
    contents = [clip.digest() for clip in progress(clips, "hashing", len(clips))]
    shards = [out / f"{digest(content, code)}.npz" for content in contents]
    missing = {
        shard: clip.path for shard, clip in zip(shards, clips, strict=True) if not shard.exists()
    }
    refusals = dict(
        zip(missing, map_clips(_write_frames, list(missing.items()), "frames"), strict=True)
    )

    rows = []
    for clip, content, shard in zip(clips, contents, shards, strict=True):
        row: dict[str, Any] = {
            "clip": clip.name,
            "video": clip.path.relative_to(root).as_posix(),
            "content": content,
        }
        if refusal := refusals.get(shard):
            warn(refusal)
            rows.append(
                row | {"status": "refused", "shard": None, "frames": 0, "width": 0, "height": 0}
            )
            continue
        facts = shard_facts(Shard(shard))
        if facts.damage:
            warn(
                f"{clip.path}: damaged ({facts.damage[0]}). Using its first {facts.usable_frames} "
                "frames."
            )
        size = {"frames": facts.usable_frames, "width": facts.width, "height": facts.height}
        rows.append(row | {"status": facts.status, "shard": shard.name} | size)
    _publish(out, pd.DataFrame(rows))
    return sum(refusal is None for refusal in refusals.values())


def extract_flow(frames: Path, out: Path, settings: FlowSettings) -> int:
    """Bring `out` up to date with the frame shards. Returns how many shards it had to make."""
    code = code_digest(*SHARD_CODE, "motion/flow.py")
    index = read_index(frames).dropna(subset="shard")
    names = [f"{digest(shard, settings.model_dump(), code)}.npz" for shard in index["shard"]]
    pairs = zip(names, index["shard"], strict=True)
    missing = {out / name: frames / shard for name, shard in pairs if not (out / name).exists()}
    map_clips(partial(_write_flow, settings), list(missing.items()), "flow")
    _publish(out, index[["clip"]].assign(shard=names))
    return len(missing)


def read_index(folder: Path) -> pd.DataFrame:
    return pd.read_parquet(folder / INDEX)


def open_shards(folder: Path, clips: Collection[str]) -> dict[str, Shard]:
    index = read_index(folder).set_index("clip")
    return {clip: Shard(folder / index.at[clip, "shard"]) for clip in clips}


def shard_facts(shard: Shard) -> ClipFacts:
    return ClipFacts(**shard.notes)


def _write_frames(job: tuple[Path, Path]) -> str | None:
    """Returns why the video was refused, if it was. One bad file must not stop the others."""
    shard, video = job
    reader = ClipReader(video)
    usable = (frame.rgb() for frame in reader if frame.index < reader.usable_frames)
    try:
        write_shard(shard, usable, lambda: asdict(reader.facts()))
    except DronesiftError as error:
        return str(error)
    return None


def _write_flow(settings: FlowSettings, job: tuple[Path, Path]) -> None:
    write_shard(job[0], _flows(Shard(job[1]), settings))


def _flows(frames: Shard, settings: FlowSettings) -> Iterator[Array]:
    """Flow t is the motion from frame t - 1 to frame t. The first is zero."""
    before = None
    for start in range(0, frames.frames, CHUNK):
        for picture in frames.read(np.arange(start, min(start + CHUNK, frames.frames))):
            after = grey(picture)
            yield quantised_flow(after if before is None else before, after, settings)
            before = after


def _publish(folder: Path, index: pd.DataFrame) -> None:
    """Write the index, then drop the shards that it no longer names and a killed run's scraps."""
    write_parquet(folder / INDEX, index)
    wanted = set(index["shard"])
    for path in [*folder.glob("*.npz"), *folder.glob(".*.partial")]:
        if path.name not in wanted:
            path.unlink()
