"""Make and reuse frame shards. Each is named by all that decides its content, and nothing else."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from dronesift.boxes import Array
from dronesift.common.errors import DronesiftError
from dronesift.common.files import digest
from dronesift.common.fingerprint import code_digest
from dronesift.common.parallel import map_clips
from dronesift.dataset.discovery import Clip, find_clips
from dronesift.dataset.index import read_index, write_index
from dronesift.dataset.shards import write_shard
from dronesift.tracking.camera import CameraMotion


def frames_by_clip(selection: pd.DataFrame) -> dict[str, list[int]]:
    """`selection` has a row for each frame to store."""
    return {clip: sorted(set(frames)) for clip, frames in selection.groupby("clip")["frame"]}


def shard_names(videos: Path, frames: dict[str, list[int]]) -> dict[str, str]:
    """By clip."""
    code, sources = code_digest(__name__), read_index(videos).set_index("clip")["info"]
    return {clip: f"{digest(sources[clip], frames[clip], code)}.npz" for clip in frames}


def extract_frames(root: Path, videos: Path, selection: pd.DataFrame, out: Path) -> int:
    """Bring `out` up to date. Returns how many shards it had to make."""
    frames = frames_by_clip(selection)
    names = shard_names(videos, frames)
    missing = {
        shard: (shard, clip, frames[clip.name])
        for clip in find_clips(root)
        if clip.name in names and not (shard := out / names[clip.name]).exists()
    }
    map_clips(_write_frames, list(missing.values()), "frames")
    index = read_index(videos).drop(columns="info")
    write_index(out, index.assign(shard=index["clip"].map(names)))
    return len(missing)


def _write_frames(job: tuple[Path, Clip, list[int]]) -> None:
    shard, clip, numbers = job
    reader, camera, offsets = clip.reader(), CameraMotion(), []

    def selected() -> Iterator[Array]:
        wanted = set(numbers)
        for frame in reader:
            if frame.index < reader.usable_frames:
                offsets.append(camera.update(frame))
                if frame.index in wanted:
                    yield frame.rgb()
        if len(offsets) <= numbers[-1]:
            raise DronesiftError(f"{clip.path}: changed during the run. Run `dvc repro` again.")

    write_shard(shard, selected(), lambda: asdict(reader.info()) | {"camera": offsets}, numbers)
