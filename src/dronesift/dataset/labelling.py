"""The label table of a whole dataset."""

from pathlib import Path

import pandas as pd

from dronesift.common.errors import DronesiftError, warn
from dronesift.common.facts import ClipFacts
from dronesift.common.progress import progress
from dronesift.common.settings import TARGET, LabelSettings
from dronesift.dataset.catalogue import CATALOGUE, read_catalogue
from dronesift.dataset.extraction import read_index, shard_facts
from dronesift.dataset.pairing import Pairing, pair_labels
from dronesift.dataset.shards import Shard
from dronesift.labels.model import ClipLabels
from dronesift.labels.placement import place
from dronesift.labels.reader import unrecognised


def label_dataset(root: Path, frames: Path, settings: LabelSettings) -> pd.DataFrame:
    """`clip, frame, label, x, y, w, h, ignore, track`. Unlabelled frames have no row."""
    index = read_index(frames)
    clips = index["clip"].tolist()
    pairing = pair_labels(root, clips, settings)
    for labels in pairing.orphans:
        warn(orphan_message(labels))
    tables = []
    rows = zip(index.itertuples(), read_catalogue(root, clips)["drone_free"], strict=True)
    for clip, drone_free in progress(rows, "labels", len(clips)):
        if clip.status == "refused":
            if clip.clip in pairing.labels or drone_free:
                raise DronesiftError(
                    f"{root / clip.video}: has labels, but is not a readable video. Replace it, or remove it."
                )
            continue
        table, notes = label_clip(
            clip.clip, shard_facts(Shard(frames / clip.shard)), pairing, drone_free, settings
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
    clip: str, facts: ClipFacts, pairing: Pairing, drone_free: bool, settings: LabelSettings
) -> tuple[pd.DataFrame, list[str]]:
    """One clip's table, and what its owner should be told about it."""
    if clip in pairing.unread and not drone_free:
        raise unrecognised(pairing.unread[clip])
    parts = pairing.labels.get(clip, [])
    notes = [f"{part.source}: {note}" for part in parts for note in part.notes]
    tables = [place(part, facts, settings) for part in parts]
    owners: dict[int, Path] = {}
    for part, table in zip(parts, tables, strict=True):
        if twice := owners.keys() & set(table["frame"]):
            raise DronesiftError(
                f"{owners[min(twice)]} and {part.source} both label frame {min(twice)} of {clip}. Keep one."
            )
        if drone_free and ((table["label"] == TARGET) & ~table["ignore"]).any():
            raise DronesiftError(
                f"{part.source}: has a {TARGET}, but {CATALOGUE} calls {clip} drone_free. Correct one."
            )
        owners |= dict.fromkeys(table["frame"], part.source)

    rest = set(range(facts.frames)) - owners.keys() if drone_free else set()
    tables.append(place(ClipLabels(Path(CATALOGUE), checked=rest), facts, settings))
    if not parts and not drone_free:
        notes.append(
            f"{clip}: has no labels, so it is not used. If it is empty, mark it drone_free in {CATALOGUE}."
        )
    elif facts.damage or facts.usable_frames < facts.frames:
        cause = "damage" if facts.damage else "a change of picture size"
        notes.append(
            f"{clip}: labels from frame {facts.usable_frames} on are not used, because of {cause} there"
        )
    return pd.concat(tables).sort_values("frame", kind="stable", ignore_index=True), notes


def orphan_message(labels: ClipLabels) -> str:
    named = f" for {labels.clip!r}" if labels.clip else ""
    return (
        f"{labels.source}: no video belongs to these labels{named}. Give them their video's name."
    )
