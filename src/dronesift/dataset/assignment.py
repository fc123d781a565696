"""Give each clip a split, and keep it there as footage comes and goes."""

from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from dronesift.boxes import Array
from dronesift.classes import TARGET
from dronesift.common.errors import DronesiftError, warn
from dronesift.common.files import digest, write_text
from dronesift.common.tables import csv_text, read_table
from dronesift.dataset.settings import SplitSettings
from dronesift.dataset.split import BLOCKS, SPLITS

ASSIGNMENT_COLUMNS = ["clip", "split", "content", "rule"]


def assign_clips(
    clips: pd.DataFrame, labels: pd.DataFrame, earlier: pd.DataFrame, settings: SplitSettings
) -> pd.DataFrame:
    """Give each labelled clip a split. Those in `earlier`, under the same settings, keep theirs.

    `clips` has `clip`, `content` (a digest), and the columns of clips.csv. Clips that have left
    stay in the result, so that they return to the same split. With `by: frame`, only those that
    clips.csv places are in it.
    """
    ratios = ":".join(f"{ratio:g}" for ratio in settings.ratios)
    rule = f"v1 by {settings.by} {ratios} seed {settings.seed}"
    by_frame = settings.by == "frame"
    earlier = earlier[(earlier["rule"] == rule) & (not by_frame)]
    clips = clips[clips["clip"].isin(labels["clip"])].set_index("clip")
    clips = clips.sort_values("content", kind="stable")
    if settings.by != "clip" and (clips["split"] != "").all():
        warn(f"split.by: {settings.by} has no effect, since clips.csv gives every clip a split")

    groups = _groups(clips, "clip" if by_frame else settings.by)
    chosen = _settled(clips, groups, earlier)
    if not by_frame:
        groups.sort(key=lambda members: digest(settings.seed, clips.at[members[0], "content"]))
        chosen |= _place_new(groups, chosen, _strata(labels, groups), settings)
    rows = [(clip, split, clips.at[clip, "content"], rule) for clip, split in chosen.items()]
    gone = earlier[~earlier["clip"].isin(chosen) & ~earlier["content"].isin(clips["content"])]
    return pd.concat([pd.DataFrame(rows, columns=ASSIGNMENT_COLUMNS), gone]).sort_values("clip")


def _settled(clips: pd.DataFrame, groups: list[list[str]], earlier: pd.DataFrame) -> dict[str, str]:
    """The splits that clips.csv or an earlier run has decided, for whole groups."""
    declared = clips[clips["split"] != ""]
    for _, copies in declared.groupby("content"):
        if copies["split"].nunique() > 1:
            raise DronesiftError(
                f"clips.csv: {' and '.join(copies.index)} are the same video in different splits, "
                "so test footage would be trained on. Remove one, or give both the same split."
            )
    by_name, by_content = (dict(earlier[[key, "split"]].to_numpy()) for key in ("clip", "content"))
    # A renamed clip is known by its content, and a re-encoded one by its name.
    remembered = {
        clip: by_content.get(content, by_name.get(clip))
        for clip, content in clips["content"].items()
    }
    stated = declared["split"].to_dict()
    settled = {}
    for members in groups:
        splits = [stated[clip] for clip in members if clip in stated][:1]
        splits = splits or list({remembered[clip] for clip in members} - {None})
        if len(splits) > 1:
            raise DronesiftError(
                f"splits.csv: {', '.join(members)} now belong together, but are in different "
                "splits. Delete their rows there to have them placed again."
            )
        for clip in members if splits else ():
            settled[clip] = stated.get(clip, splits[0])
    return settled


def _place_new(
    groups: list[list[str]],
    settled: dict[str, str],
    strata: dict[str, str],
    settings: SplitSettings,
) -> dict[str, str]:
    """Each new group goes to the split that is furthest below its share of that class."""
    new = [members for members in groups if members[0] not in settled]
    counts = Counter((strata[clip], split) for clip, split in settled.items())
    lacking = 0 if counts[TARGET, BLOCKS] else sum(not counts[TARGET, split] for split in SPLITS)
    if new and sum(strata[members[0]] == TARGET for members in new) < lacking:
        warn(f"too few clips with a {TARGET} to split by {settings.by}, so each is cut in time")
        return {clip: BLOCKS for members in new for clip in members}
    placed: dict[str, str] = {}
    for members in new:
        kind = strata[members[0]]
        have: Array = np.array([counts[kind, split] for split in SPLITS])
        due = np.divide(settings.ratios, sum(settings.ratios)) * (have.sum() + len(members))
        must_fill = kind == TARGET and lacking and not have.all()  # every split needs a drone
        split = SPLITS[have.argmin() if must_fill else (due - have).argmax()]
        counts[kind, split] += len(members)
        placed |= dict.fromkeys(members, split)
    return placed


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
        commonest = max(total, key=total.__getitem__, default="")
        strata |= dict.fromkeys(members, TARGET if total[TARGET] else commonest)
    return strata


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
