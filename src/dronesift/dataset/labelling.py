"""The label table of a whole dataset."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import pandas as pd

from dronesift.classes import TARGET
from dronesift.common.errors import DronesiftError, warn
from dronesift.common.progress import progress
from dronesift.dataset.catalogue import CATALOGUE, read_catalogue
from dronesift.dataset.discovery import find_clips
from dronesift.dataset.index import read_index, stored_info
from dronesift.dataset.pairing import Pairing, label_files, pair_labels
from dronesift.labels.model import ClipLabels
from dronesift.labels.placement import Placed, place_all
from dronesift.labels.reader import unrecognised
from dronesift.labels.settings import LabelSettings
from dronesift.labels.tally import Tally
from dronesift.video.info import VideoInfo

MAX_NAMED = 8


def label_dataset(root: Path, videos: Path, settings: LabelSettings) -> pd.DataFrame:
    """`clip, frame, label, x, y, w, h, ignore, track`. Unlabelled frames have no row."""
    index = read_index(videos)
    pairing = pair_labels(root, label_files(root), find_clips(root), settings)
    if pairing.errors:
        raise pairing.errors[0]
    if pairing.orphans:
        raise DronesiftError(orphan_messages(pairing.orphans)[0])

    tables, notes, tally = [], [], Tally()
    catalogue = read_catalogue(root, index["clip"].tolist())
    rows = zip(index.itertuples(), catalogue["drone_free"], strict=True)
    for clip, drone_free in progress(rows, "labels", len(index)):
        if clip.status == "refused":
            if clip.clip in pairing.labels or drone_free:
                raise DronesiftError(
                    f"{root / clip.video}: has labels, but is not a readable video. Replace it, or "
                    "remove it."
                )
            continue
        info = stored_info(videos / clip.info)
        placed = label_clip(clip.clip, info, pairing, drone_free, settings)
        notes += placed.notes
        tally.add(placed.tally)
        tables.append(placed.table.assign(clip=clip.clip)[["clip", *placed.table.columns]])
    for note in condensed(notes):
        warn(note)
    print(tally)
    labels = (
        pd.concat(tables, ignore_index=True)
        if tables
        else pd.DataFrame({"label": [], "ignore": False})
    )
    if problem := no_target_message(root, set(labels["label"][~labels["ignore"]].dropna())):
        raise DronesiftError(problem)
    return labels


def label_clip(
    clip: str, info: VideoInfo, pairing: Pairing, drone_free: bool, settings: LabelSettings
) -> Placed:
    if clip in pairing.unread and not drone_free:
        raise unrecognised(pairing.unread[clip])
    parts = pairing.labels.get(clip, [])
    table, notes, tally = place_all(clip, parts, info, settings)
    if drone_free:
        if ((table["label"] == TARGET) & ~table["ignore"]).any():
            raise DronesiftError(
                f"{parts[0].source}: has a {TARGET}, but {CATALOGUE} calls {clip} drone_free. "
                "Correct one."
            )
        rest = ClipLabels(Path(CATALOGUE), checked=set(range(info.frames)) - set(table["frame"]))
        return place_all(clip, [*(replace(part, notes=[]) for part in parts), rest], info, settings)
    if parts and (unlabelled := info.usable_frames - table["frame"].nunique()):
        notes.append(f"{clip}: {unlabelled} of its {info.frames} frames are unlabelled.")
    if not parts:
        notes.append(
            f"{clip}: has no labels, so it is not used. If it is empty, mark it drone_free in "
            f"{CATALOGUE}."
        )
    return Placed(table, notes, tally)


def no_target_message(root: Path, classes: set[str]) -> str | None:
    if TARGET in classes:
        return None
    if not classes:
        return (
            f"{root}: no clip has labels with a usable box. Put each video's labels beside it, "
            "under the same name."
        )
    return (
        f"{root}: no box is a {TARGET} (the classes are {', '.join(sorted(classes))}). If yours "
        f"has another name, map it in params.yaml: labels.classes: {{your_name: {TARGET}}}."
    )


def condensed(notes: Iterable[str]) -> list[str]:
    """Ten thousand images may each have the same thing said of them."""
    places: dict[str, list[str]] = defaultdict(list)
    for note in dict.fromkeys(notes):
        where, _, what = note.partition(": ")
        places[what].append(where)
    return [
        f"{where}: {what}"
        for what, named in places.items()
        for where in (
            named if len(named) <= MAX_NAMED else [f"{named[0]} and {len(named) - 1} more"]
        )
    ]


def orphan_messages(orphans: Iterable[ClipLabels]) -> list[str]:
    by_source: dict[Path, list[str | None]] = defaultdict(list)
    for labels in orphans:
        by_source[labels.source].append(labels.clip)
    messages = []
    for source, (first, *others) in by_source.items():
        named = f" for {first!r}" * bool(first) + f" and {len(others)} more" * bool(others)
        messages.append(
            f"{source}: no video or image belongs to these labels{named}. Add it, give them its "
            "name, or remove them."
        )
    return messages
