"""Make and reuse frame shards. Each is named by all that decides its content, and nothing else."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from dronesift.boxes import Array
from dronesift.common.errors import DronesiftError, warn
from dronesift.common.files import digest
from dronesift.common.fingerprint import code_digest
from dronesift.common.parallel import map_clips
from dronesift.common.progress import progress
from dronesift.dataset.discovery import Clip, clip_name, find_clips
from dronesift.dataset.index import shard_info, write_index
from dronesift.dataset.shards import Shard, write_shard
from dronesift.tracking.camera import CameraMotion


def extract_frames(root: Path, out: Path) -> int:
    """Bring `out` up to date with a dataset folder. Returns how many shards it had to make."""
    code = code_digest(__name__)
    clips = find_clips(root)
    contents = [clip.digest() for clip in progress(clips, "hashing", len(clips))]
    # Images' names give their times and pair them with labels.
    names = ([image.stem for image in clip.images] for clip in clips)
    shards = [out / f"{digest(*each, code)}.npz" for each in zip(contents, names, strict=True)]
    missing = {shard: clip for shard, clip in zip(shards, clips, strict=True) if not shard.exists()}
    refusals = dict(
        zip(missing, map_clips(_write_frames, list(missing.items()), "frames"), strict=True)
    )

    rows = []
    for clip, content, shard in zip(clips, contents, shards, strict=True):
        row: dict[str, Any] = {
            "clip": clip.name,
            "video": clip_name(clip.path.relative_to(root)),
            "images": len(clip.images),
            "content": content,
        }
        if refusal := refusals.get(shard):
            warn(refusal)
            rows.append(
                row | {"status": "refused", "shard": None, "frames": 0, "width": 0, "height": 0}
            )
            continue
        info = shard_info(Shard(shard))
        if info.damage:
            warn(
                f"{clip.path}: damaged ({info.damage[0]}). Using its first {info.usable_frames} "
                "frames."
            )
        size = {"frames": info.usable_frames, "width": info.width, "height": info.height}
        rows.append(row | {"status": info.status, "shard": shard.name} | size)
    write_index(out, pd.DataFrame(rows))
    return sum(refusal is None for refusal in refusals.values())


def _write_frames(job: tuple[Path, Clip]) -> str | None:
    """Returns why the video was refused, if it was. One bad file must not stop the others."""
    shard, clip = job
    reader = clip.reader()
    camera, offsets = CameraMotion(), []

    def usable() -> Iterator[Array]:
        for frame in reader:
            if frame.index < reader.usable_frames:
                offsets.append(camera.update(frame))
                yield frame.rgb()

    try:
        write_shard(shard, usable(), lambda: asdict(reader.info()) | {"camera": offsets})
    except DronesiftError as error:
        return str(error)
    return None
