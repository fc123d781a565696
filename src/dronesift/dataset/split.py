"""Which split each labelled frame is in."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from dronesift.boxes import XYWH, Array
from dronesift.classes import CLUTTER, TARGET
from dronesift.common.errors import DronesiftError
from dronesift.common.files import digest
from dronesift.dataset.settings import SplitSettings
from dronesift.labels.frame_kinds import frame_kinds

SPLITS = ("train", "val", "test")
BLOCKS = "blocks"  # the clip is cut in time, a block for each split
GUARD = -1


def split_frames(
    labels: pd.DataFrame, assignments: pd.DataFrame, settings: SplitSettings
) -> pd.DataFrame:
    """`clip, frame, split` for each labelled frame, except those in the guards between blocks.

    A clip with no assignment is split frame by frame, at random.
    """
    split_of = dict(zip(assignments["clip"], assignments["split"], strict=True))
    edges = np.cumsum(settings.ratios)[:2] / sum(settings.ratios)
    parts = []
    for clip, rows in labels.groupby("clip"):
        frames = rows["frame"].unique()
        if clip not in split_of:
            rng = np.random.default_rng([settings.seed, int(digest(clip), 16)])
            numbers = np.searchsorted(edges, rng.random(frames.max() + 1)[frames])
        elif split_of[clip] == BLOCKS:
            drones = rows["frame"][rows["label"] == TARGET].unique()
            wanted = drones if len(drones) else frames
            numbers = _blocks(frames, wanted, edges, settings.guard_frames)
        else:
            numbers = np.full(len(frames), SPLITS.index(split_of[clip]))
        part = pd.DataFrame({"clip": clip, "frame": frames, "split": np.take(SPLITS, numbers)})
        parts.append(part[numbers != GUARD])
    table = pd.concat(parts, ignore_index=True)
    if empty := [split for split in SPLITS if not (table["split"] == split).any()]:
        raise DronesiftError(
            f"No labelled frame is left for {' or '.join(empty)}. Label more clips or longer ones, "
            "or change the `split` column of clips.csv."
        )
    return table


def _blocks(frames: Array, wanted: Array, edges: Array, guard: int) -> Array:
    """Split numbers, or GUARD. The cuts share out the `wanted` frames, not empty sky."""
    spare = len(wanted) - 2 * (wanted < wanted[0] + guard).sum()
    if spare < len(SPLITS):
        return np.zeros(len(frames), int)  # too short to cut
    train, val = (max(int(spare * share), 1) for share in np.diff(edges, prepend=0))
    train_end = wanted[train - 1]
    later = wanted[wanted > train_end + guard]
    val_end = later[:val].max(initial=train_end + guard)
    ends = [train_end, train_end + guard, val_end, val_end + guard]
    return np.take([0, GUARD, 1, GUARD, 2], np.searchsorted(ends, frames))


def labels_in(data: Path, *splits: str, clutter: bool = False) -> pd.DataFrame:
    """The label rows of some splits of a project's `data` folder, with a `split` column.

    Only training has a use for boxes of `clutter`. To all else they are background.
    """
    labels, frames = (pd.read_parquet(data / f"{name}.parquet") for name in ("labels", "split"))
    labels = labels.merge(frames[frames["split"].isin(splits)], on=["clip", "frame"])
    if clutter or not (dismissed := labels["label"] == CLUTTER).any():
        return labels
    alone = dismissed.groupby([labels["clip"], labels["frame"]]).transform("all")
    labels.loc[dismissed, ["label", *XYWH]] = np.nan
    return labels[~dismissed | (alone & ~labels.duplicated(["clip", "frame"]))].reset_index(
        drop=True
    )


def blind_spots(labels: pd.DataFrame, split: pd.DataFrame) -> Iterator[str]:
    """What validation or test will not be able to measure."""
    frames = frame_kinds(labels).merge(split)
    for name in SPLITS[1:]:
        drones = frames["drone"][frames["split"] == name]
        if not drones.any():
            yield f"the {name} split has no {TARGET}, so it cannot show a miss. Label more flights."
        if drones.all():
            yield (
                f"the {name} split has no footage without a {TARGET}, so it says little of false "
                "alarms. Add a drone_free clip, or dismiss some events."
            )


def scored_frames(data: Path, every: int) -> pd.DataFrame:
    """`clip, frame` of every n-th labelled frame of validation and test."""
    unseen = pd.read_parquet(data / "split.parquet").query("split != 'train'")
    return unseen.loc[unseen.groupby(["clip", "split"]).cumcount() % every == 0, ["clip", "frame"]]
