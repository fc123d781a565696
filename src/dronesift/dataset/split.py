"""Divide labelled footage into train, val and test, and keep that division as footage comes."""

from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from dronesift.common.errors import DronesiftError
from dronesift.common.files import digest, write_text
from dronesift.common.settings import TARGET, SplitSettings
from dronesift.common.tables import csv_text, read_table

SPLITS = ("train", "val", "test")
BLOCKS = "blocks"  # the clip is cut in time, a block for each split
ASSIGNMENT_COLUMNS = ["clip", "split", "content", "rule"]


def assign_clips(
    clips: pd.DataFrame, labels: pd.DataFrame, earlier: pd.DataFrame, settings: SplitSettings
) -> pd.DataFrame:
    """Give each labelled clip a split. Those in `earlier`, under the same settings, keep theirs.

    `clips` has `clip`, `content` (a digest), and the columns of clips.csv. Clips that have left
    stay in the result, so that they return to the same split.
    """
    rule = f"v1 by {settings.by} {':'.join(f'{r:g}' for r in settings.ratios)} seed {settings.seed}"
    earlier = earlier[earlier["rule"] == rule]
    clips = (
        clips[clips["clip"].isin(labels["clip"])]
        .set_index("clip")
        .sort_values("content", kind="stable")
    )
    if settings.by == "frame":
        return earlier
    content = clips["content"]
    declared = clips["split"][clips["split"] != ""].to_dict()
    # A renamed clip is known by its content, and a re-encoded one by its name.
    remembered = content.index.to_series().map(earlier.set_index("clip")["split"])
    remembered = remembered.fillna(
        content.map(dict(zip(earlier["content"], earlier["split"], strict=True)))
    )
    groups = _groups(clips, settings.by)
    stratum = _strata(labels, groups)

    chosen: dict[str, str] = {}
    for members in groups:
        for _, copies in content[members].groupby(content):
            if len({declared[clip] for clip in copies.index if clip in declared}) > 1:
                raise DronesiftError(
                    f"clips.csv: {' and '.join(copies.index)} are the same video but in different "
                    "splits, so test footage would be trained on. Remove one, or give both one "
                    "split."
                )
        fixed = [declared[clip] for clip in members if clip in declared]
        kept = set(fixed[:1] or remembered[members].dropna())
        if len(kept) > 1:
            raise DronesiftError(
                f"splits.csv: {', '.join(members)} now belong together, but are in different "
                "splits. Delete their rows there to have them placed again."
            )
        for split in kept:
            chosen |= {clip: declared.get(clip, split) for clip in members}

    waiting = [members for members in groups if members[0] not in chosen]
    waiting.sort(key=lambda members: digest(settings.seed, content[members[0]]))
    with_target = [members for members in groups if stratum[members[0]] == TARGET]
    covered = {chosen.get(clip) for members in with_target for clip in members}
    lacking = 0 if BLOCKS in covered else len(set(SPLITS) - covered)
    too_few = sum(members[0] not in chosen for members in with_target) < lacking
    counts = Counter((stratum[clip], split) for clip, split in chosen.items())
    for members in waiting:
        kind = stratum[members[0]]
        have = np.array([counts[kind, split] for split in SPLITS])
        split = (
            BLOCKS
            if too_few
            else _neediest(
                have, len(members), settings, fill=kind == TARGET and BLOCKS not in covered
            )
        )
        counts[kind, split] += len(members)
        chosen |= dict.fromkeys(members, split)

    rows = [(clip, split, content[clip], rule) for clip, split in chosen.items()]
    gone = earlier[~earlier["clip"].isin(chosen)]
    return pd.concat([pd.DataFrame(rows, columns=ASSIGNMENT_COLUMNS), gone]).sort_values("clip")


def _groups(clips: pd.DataFrame, by: str) -> list[list[str]]:
    """Clips that must share a split: copies of one video, and those with one value of `by`."""
    if by not in ("clip", *clips.columns):
        raise DronesiftError(
            f"params.yaml: split.by is {by!r}, but clips.csv has no such column. Add it, or use "
            "'clip'."
        )
    group_of = {clip: [clip] for clip in clips.index}
    for column in ["content"] if by == "clip" else ["content", by]:
        values = clips[column].str.lower()
        for _, alike in values[values != ""].groupby(values):
            merged = list(dict.fromkeys(other for clip in alike.index for other in group_of[clip]))
            group_of |= dict.fromkeys(merged, merged)
    return list({members[0]: members for members in group_of.values()}.values())


def _strata(labels: pd.DataFrame, groups: list[list[str]]) -> dict[str, str]:
    """Each clip's group's class: the target if it is there at all, else the commonest."""
    boxes: dict[str, Counter[str]] = defaultdict(Counter)
    for (clip, label), count in labels[~labels["ignore"]].groupby(["clip", "label"]).size().items():
        boxes[clip][label] = count
    strata: dict[str, str] = {}
    for members in groups:
        total = sum((boxes[clip] for clip in members), Counter[str]())
        strata |= dict.fromkeys(
            members, TARGET if total[TARGET] else max(total, key=total.__getitem__, default="")
        )
    return strata


def _neediest(have: np.ndarray, adding: int, settings: SplitSettings, fill: bool) -> str:
    if fill and not have.all():  # no split may be left without a drone
        return SPLITS[have.argmin()]
    due = np.array(settings.ratios) / sum(settings.ratios) * (have.sum() + adding)
    return SPLITS[(due - have).argmax()]


def split_frames(
    labels: pd.DataFrame, assignments: pd.DataFrame, settings: SplitSettings
) -> pd.DataFrame:
    """`clip, frame, split` for each labelled frame, except those in the guards between blocks."""
    split_of = dict(zip(assignments["clip"], assignments["split"], strict=True))
    edges = np.cumsum(settings.ratios)[:2] / sum(settings.ratios)
    parts = []
    for clip, rows in labels.groupby("clip"):
        frames = rows["frame"].unique()
        if settings.by == "frame":
            draws = np.random.default_rng([settings.seed, int(digest(clip), 16)]).random(
                frames.max() + 1
            )
            numbers = np.searchsorted(edges, draws[frames])
        elif split_of[clip] == BLOCKS:
            drones = rows["frame"][rows["label"] == TARGET].unique()
            numbers = _blocks(
                frames, drones if len(drones) else frames, edges, settings.guard_frames
            )
        else:
            numbers = np.full(len(frames), SPLITS.index(split_of[clip]))
        kept = numbers >= 0
        parts.append(
            pd.DataFrame(
                {"clip": clip, "frame": frames[kept], "split": np.array(SPLITS)[numbers[kept]]}
            )
        )
    table = pd.concat(parts, ignore_index=True)
    if empty := [split for split in SPLITS if not (table["split"] == split).any()]:
        raise DronesiftError(
            f"No labelled frame is left for {' or '.join(empty)}. Label more clips or longer ones, "
            "or change the `split` column of clips.csv."
        )
    return table


def _blocks(frames: np.ndarray, wanted: np.ndarray, edges: np.ndarray, guard: int) -> np.ndarray:
    """Split numbers, -1 in a guard. The cuts share out the `wanted` frames, not empty sky."""
    spare = len(wanted) - 2 * (wanted < wanted[0] + guard).sum()
    if spare < len(SPLITS):
        return np.zeros(len(frames), int)  # too short to cut
    train, val = (max(int(spare * share), 1) for share in np.diff(edges, prepend=0))
    train_end = wanted[train - 1]
    later = wanted[wanted > train_end + guard]
    val_end = later[:val].max(initial=train_end + guard)
    return np.select(
        [
            frames <= train_end,
            frames <= train_end + guard,
            frames <= val_end,
            frames <= val_end + guard,
        ],
        [0, -1, 1, -1],
        default=2,
    )


def read_assignments(path: Path) -> pd.DataFrame:
    if not path.exists():
        return pd.DataFrame(columns=ASSIGNMENT_COLUMNS, dtype=str)
    table = read_table(path, path.read_bytes(), required=ASSIGNMENT_COLUMNS)
    wrong = table[~table["split"].isin([*SPLITS, BLOCKS]) | table["clip"].duplicated()]
    if len(wrong):
        raise DronesiftError(
            f"{path}, line {wrong.index[0]}: a repeated clip or an unknown split. Delete the line."
        )
    return table[ASSIGNMENT_COLUMNS]


def write_assignments(path: Path, assignments: pd.DataFrame) -> None:
    write_text(path, csv_text(assignments))


def labels_in(labels: pd.DataFrame, frames: pd.DataFrame, *splits: str) -> pd.DataFrame:
    """The label rows of some splits, with a `split` column."""
    return labels.merge(frames[frames["split"].isin(splits)], on=["clip", "frame"])
