"""Decode each clip once to learn its times, size and damage, which placing labels takes."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from dronesift.common.errors import DronesiftError, warn
from dronesift.common.files import digest, write_text
from dronesift.common.fingerprint import code_digest
from dronesift.common.parallel import map_clips
from dronesift.common.progress import progress
from dronesift.dataset.discovery import Clip, clip_name, find_clips
from dronesift.dataset.index import stored_info, write_index
from dronesift.video.reader import read_info

FORMAT_VERSION = 1
REFUSED = {"status": "refused", "info": None, "frames": 0, "width": 0, "height": 0}


def index_videos(root: Path, out: Path) -> int:
    """Bring `out` up to date with a dataset folder. Returns how many clips it had to read."""
    code, clips = code_digest(__name__), find_clips(root)
    contents = [clip.digest() for clip in progress(clips, "hashing", len(clips))]
    # Images' names give their times and pair them with labels.
    names = ([image.stem for image in clip.images] for clip in clips)
    files = [out / f"{digest(*each, code)}.json" for each in zip(contents, names, strict=True)]
    missing = {file: clip for file, clip in zip(files, clips, strict=True) if not file.exists()}
    refusals = dict(zip(missing, map_clips(_read, list(missing.items()), "videos"), strict=True))
    rows = [
        {
            "clip": clip.name,
            "video": clip_name(clip.path.relative_to(root)),
            "images": len(clip.images),
            "content": content,
        }
        | _findings(clip, file, refusals.get(file))
        for clip, content, file in zip(clips, contents, files, strict=True)
    ]
    write_index(out, pd.DataFrame(rows), "info")
    return sum(refusal is None for refusal in refusals.values())


def _read(job: tuple[Path, Clip]) -> str | None:
    """Returns why the video was refused, if it was. One bad file must not stop the others."""
    file, clip = job
    try:
        info = read_info(clip.path, clip.images)
    except DronesiftError as error:
        return str(error)
    write_text(file, json.dumps({"format_version": FORMAT_VERSION, "video": asdict(info)}))
    return None


def _findings(clip: Clip, file: Path, refusal: str | None) -> dict[str, Any]:
    if refusal:
        warn(refusal)
        return REFUSED
    info = stored_info(file)
    if info.damage:
        warn(
            f"{clip.path}: damaged ({info.damage[0]}). Using its first {info.usable_frames} frames."
        )
    size = {"frames": info.usable_frames, "width": info.width, "height": info.height}
    return {"status": info.status, "info": file.name} | size
