"""The label table of a whole dataset."""

from pathlib import Path

import pandas as pd

from dronesift.classes import TARGET
from dronesift.common.errors import DronesiftError, warn
from dronesift.common.progress import progress
from dronesift.dataset.catalogue import CATALOGUE, read_catalogue
from dronesift.dataset.index import read_index, shard_info
from dronesift.dataset.pairing import Pairing, label_files, pair_labels
from dronesift.dataset.shards import Shard
from dronesift.labels.model import ClipLabels
from dronesift.labels.placement import place_all
from dronesift.labels.reader import unrecognised
from dronesift.labels.settings import LabelSettings
from dronesift.video.info import VideoInfo


def label_dataset(root: Path, frames: Path, settings: LabelSettings) -> pd.DataFrame:
    """`clip, frame, label, x, y, w, h, ignore, track`. Unlabelled frames have no row."""
    index = read_index(frames)
    clips = index["clip"].tolist()
    pairing = pair_labels(root, label_files(root), clips, settings)
    if pairing.errors:
        raise pairing.errors[0]
    for labels in pairing.orphans:
        warn(orphan_message(labels))
    tables = []
    rows = zip(index.itertuples(), read_catalogue(root, clips)["drone_free"], strict=True)
    for clip, drone_free in progress(rows, "labels", len(clips)):
        if clip.status == "refused":
            if clip.clip in pairing.labels or drone_free:
                raise DronesiftError(
                    f"{root / clip.video}: has labels, but is not a readable video. Replace it, or "
                    "remove it."
                )
            continue
        table, notes = label_clip(
            clip.clip, shard_info(Shard(frames / clip.shard)), pairing, drone_free, settings
        )
        for note in notes:
            warn(note)
        tables.append(table.assign(clip=clip.clip)[["clip", *table.columns]])
    if not any(map(len, tables)):
        raise DronesiftError(
            f"{root}: no clip has labels. Put each video's labels beside it, under the same name."
        )
    return pd.concat(tables, ignore_index=True)


def label_clip(
    clip: str, info: VideoInfo, pairing: Pairing, drone_free: bool, settings: LabelSettings
) -> tuple[pd.DataFrame, list[str]]:
    """One clip's table, and what its owner should be told about it."""
    if clip in pairing.unread and not drone_free:
        raise unrecognised(pairing.unread[clip])
    parts = pairing.labels.get(clip, [])
    table, notes = place_all(clip, parts, info, settings)
    if drone_free:
        if ((table["label"] == TARGET) & ~table["ignore"]).any():
            raise DronesiftError(
                f"{parts[0].source}: has a {TARGET}, but {CATALOGUE} calls {clip} drone_free. "
                "Correct one."
            )
        rest = ClipLabels(Path(CATALOGUE), checked=set(range(info.frames)) - set(table["frame"]))
        return place_all(clip, [*parts, rest], info, settings)
    if not parts:
        notes.append(
            f"{clip}: has no labels, so it is not used. If it is empty, mark it drone_free in "
            f"{CATALOGUE}."
        )
    return table, notes


def orphan_message(labels: ClipLabels) -> str:
    named = f" for {labels.clip!r}" if labels.clip else ""
    return (
        f"{labels.source}: no video belongs to these labels{named}. Give them their video's name."
    )
