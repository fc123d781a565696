"""Put a file's labels on a clip's frames and pixels, or refuse where they cannot belong to it."""

import math
from collections import defaultdict
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from dronesift.boxes import NO_TRACK, XYWH, Array, Size, clip_boxes
from dronesift.classes import IGNORE, TARGET
from dronesift.common.errors import DronesiftError
from dronesift.labels.model import MAX_FRAMES, MAX_TRACK, Box, ClipLabels
from dronesift.labels.settings import LabelSettings
from dronesift.labels.tally import Tally
from dronesift.video.info import VideoInfo

COLUMN_TYPES = (
    {"frame": int, "label": "str"} | dict.fromkeys(XYWH, float) | {"ignore": bool, "track": int}
)
MAX_OUTSIDE_SHARE = 0.1  # a tracker may leave a few boxes off the picture; more means another size
MAX_UNSEEN_FRAMES = 100_000  # that are listed as empty when there is no video to count them in
SAME_BOX_PX = 1.0


class Placed(NamedTuple):
    table: pd.DataFrame  # a row a box, and a row with no label or box for each known-empty frame
    notes: list[str]  # what their owner should be told
    tally: Tally


def place_all(
    clip: str,
    parts: list[ClipLabels],
    info: VideoInfo | None,
    settings: LabelSettings,
    size: Size | None = None,
) -> Placed:
    """One table from all of a clip's labels. Parts may overlap where they agree."""
    tables: list[pd.DataFrame] = []
    notes, tally = [], Tally()
    for part in parts or [ClipLabels(Path(clip))]:
        table, own_notes, own_tally = place(part, info, settings, size)
        notes += [f"{part.source}: {note}" for note in own_notes]
        tally.add(own_tally)
        for other, earlier in zip(parts, tables, strict=False):
            again = table["frame"].isin(earlier["frame"])
            if (frame := _disagreement(table[again], earlier)) is not None:
                raise DronesiftError(
                    f"{other.source} and {part.source} both label frame {frame} of {clip}, and "
                    "differ there. Keep one."
                )
            tally.set_aside_for("given twice", repeated := int(table["label"][again].count()))
            tally.used -= repeated
            table = table[~again]
        tables.append(table)
    if parts and info and (info.damage or info.usable_frames < info.frames):
        cause = "damage" if info.damage else "a change of picture size"
        notes.append(
            f"{clip}: labels from frame {info.usable_frames} on are not used, because of {cause} "
            "there"
        )
    table = pd.concat(tables).sort_values("frame", kind="stable", ignore_index=True)
    return Placed(table, notes, tally)


def _disagreement(rows: pd.DataFrame, earlier: pd.DataFrame) -> int | None:
    """The first frame of `rows` that `earlier` labels otherwise."""
    if rows.empty:
        return None
    both = rows, earlier[earlier["frame"].isin(rows["frame"])]
    counts = [table["frame"].value_counts().sort_index() for table in both]
    differs = counts[0].index[counts[0] != counts[1]]
    if differs.empty:
        ours, theirs = (
            table.sort_values(["frame", "label", *XYWH], ignore_index=True) for table in both
        )
        apart = (ours[XYWH] - theirs[XYWH]).abs().max(axis=1) > SAME_BOX_PX
        differs = ours["frame"][apart | (ours["label"].fillna("") != theirs["label"].fillna(""))]
    return int(differs.min()) if len(differs) else None


def place(
    labels: ClipLabels, info: VideoInfo | None, settings: LabelSettings, size: Size | None = None
) -> Placed:
    """Without `info` the file is taken at its word, and `size` stands in for the picture's."""
    _check_values(labels)
    if info:
        size = info.width, info.height
        _check_fit(labels, info)
        labels = _by_time(labels, info)
    boxes, notes = _in_pixels(labels, size or labels.size), list(labels.notes)
    tally = Tally(len(boxes))

    def set_aside(rows: pd.Series, reason: str) -> pd.DataFrame:
        tally.set_aside_for(reason, rows.sum())
        return boxes[~rows]

    frames = np.union1d(np.fromiter(labels.checked, int), boxes["frame"])
    end = int(frames.max(initial=-1)) + 1
    if info and end > info.frames and not info.damage:
        raise DronesiftError(
            f"{labels.source}: labels {end} frames (0 to {end - 1}), but the video has "
            f"{info.frames}. Use the video that was labelled, and check that the labels count "
            "frames as their format does."
        )
    if labels.all_checked and (info or end - len(frames) <= MAX_UNSEEN_FRAMES):
        frames = np.arange(info.frames if info else end)
    if info:
        frames = frames[frames < info.usable_frames]
        boxes = set_aside(boxes["frame"] >= info.usable_frames, "after damage or a change of size")

    names = {name: name.strip().lower() for name in boxes["label"].unique()}
    classes = {name: settings.classes.get(plain, plain) for name, plain in names.items()}
    boxes = boxes.assign(label=boxes["label"].map(classes).astype("str"))
    boxes = set_aside(boxes["label"].isna(), "of a class that labels.classes drops")
    boxes = boxes.assign(ignore=boxes["ignore"] | (boxes["label"] == IGNORE))

    no_size = ~(boxes["w"] * boxes["h"] > 0)
    unknown = _unlabelled(boxes[no_size], boxes[~no_size])
    boxes = set_aside(no_size, "with no size inside the picture")
    boxes = set_aside(boxes["frame"].isin(unknown), f"beside a {TARGET} that has no size")
    if len(unknown):
        notes.append(
            f"points, lines and tags have no size, so {len(unknown)} frames are unlabelled (the "
            f"first is {unknown[0]}). Draw boxes there."
        )
    tally.used = len(boxes)
    empty = np.setdiff1d(frames, np.union1d(boxes["frame"], unknown))
    table = pd.concat([boxes, pd.DataFrame({"frame": empty, "ignore": False, "track": NO_TRACK})])
    table = table.astype(COLUMN_TYPES).sort_values("frame", kind="stable", ignore_index=True)
    return Placed(table, notes, tally)


def _unlabelled(marks: pd.DataFrame, boxes: pd.DataFrame) -> Array:
    """Frames where something was marked and not boxed. A drone there would train as background."""
    if marks.empty:
        return np.zeros(0, int)
    pairs = marks.reset_index().merge(boxes, on="frame", suffixes=("", "0"))
    within = (pairs["x"] - pairs["x0"]).between(0, pairs["w0"]) & (
        pairs["y"] - pairs["y0"]
    ).between(0, pairs["h0"])
    boxed = within | (pairs["x"].isna() & (pairs["label"] == pairs["label0"]))
    marks = marks.drop(pairs["index"][boxed].unique())
    # A tag such as `cloudy` marks nothing in the picture.
    alone = marks["x"].notna() & ~marks["frame"].isin(boxes["frame"])
    return np.unique(marks["frame"][alone | (marks["label"] == TARGET)])


def _check_values(labels: ClipLabels) -> None:
    for frame in chain(labels.checked, (box.frame for box in labels.boxes)):
        if not 0 <= frame < MAX_FRAMES:
            raise DronesiftError(
                f"{labels.source}: frame {frame} is not in 0 to {MAX_FRAMES:,}. Correct it."
            )
    for box in labels.boxes:
        is_tag = box.w == box.h == 0
        if not (
            (is_tag or math.isfinite(sum(box[2:6])))
            and min(box.w, box.h) >= 0
            and box.label.strip()
        ):
            raise DronesiftError(
                f"{labels.source}, frame {box.frame}: {box.label!r} at {box[2:6]} is not a box. It "
                "needs a class, and a width and height that are not negative."
            )
        if abs(box.track) > MAX_TRACK:
            raise DronesiftError(
                f"{labels.source}, frame {box.frame}: track {box.track} is over {MAX_TRACK:,}. "
                "Number the tracks from 0."
            )


def _check_fit(labels: ClipLabels, info: VideoInfo) -> None:
    if labels.is_still and info.frames > 1:
        raise DronesiftError(
            f"{labels.source}: {labels.clip!r} does not end in a frame number. Name the pictures "
            "like frame_000000.png, counting from 0."
        )
    if labels.size and labels.size != (info.width, info.height):
        raise DronesiftError(
            f"{labels.source}: made for {labels.size[0]}x{labels.size[1]} pictures, but the "
            f"video is {info.width}x{info.height}. Use the video that was labelled."
        )


def _in_pixels(labels: ClipLabels, size: tuple[int, int] | None) -> pd.DataFrame:
    boxes = pd.DataFrame(labels.boxes, columns=Box._fields).astype(COLUMN_TYPES)
    sized = boxes[XYWH][boxes["w"] > 0]
    if not labels.relative and len(sized) and sized.max(axis=None) <= 1 and (sized["w"] < 1).all():
        raise DronesiftError(
            f"{labels.source}: every box lies between 0 and 1, so these are shares of the picture. "
            "Give pixels, or use the YOLO format."
        )
    if not size:
        if labels.relative and len(boxes):
            raise DronesiftError(
                f"{labels.source}: this format does not state the picture's size. Give --video or "
                "--size."
            )
        return boxes
    stated = boxes[XYWH].to_numpy() * (np.tile(size, 2) if labels.relative else 1)
    boxes[XYWH] = clip_boxes(stated, *size)
    outside = (stated[:, :2] >= size).any(axis=1)
    if outside.sum() > max(MAX_OUTSIDE_SHARE * len(boxes), 1):
        right, bottom = (stated[:, :2] + stated[:, 2:]).max(axis=0)
        raise DronesiftError(
            f"{labels.source}: its boxes need a picture of {right:.0f}x{bottom:.0f}, but the video "
            f"is {size[0]}x{size[1]}. Use the video that was labelled."
        )
    return boxes


def _by_time(labels: ClipLabels, info: VideoInfo) -> ClipLabels:
    """Resample tracks that were labelled at another rate onto the video's own frames."""
    if not labels.rate or info.image_names:
        return labels
    count = max(labels.checked, default=-1) + 1
    duration = info.times[-1] + 1 / (info.fps or labels.rate)
    if count > duration * labels.rate + 2 and not info.damage:
        raise DronesiftError(
            f"{labels.source}: labels {count / labels.rate:.2f} s ({count} frames at "
            f"{labels.rate:.4g} fps), but the video lasts {duration:.2f} s ({info.frames} "
            "frames). Use the video that was labelled."
        )
    at: dict[int, dict[int, Box]] = defaultdict(dict)
    for box in labels.boxes:
        at[box.frame][box.track] = box
    boxes, checked = [], set()
    for frame, time_s in enumerate(info.times):
        position = time_s * labels.rate
        nearest = round(position)
        other = nearest + (1 if position > nearest else -1)
        if nearest in labels.checked:
            checked.add(frame)
        share = abs(position - nearest)
        share = share if share > 0.05 else 0  # rounded timestamps are not motion
        for track, box in at[nearest].items():
            towards = at[other].get(track, box)
            x, y, w, h = (a + share * (b - a) for a, b in zip(box[2:6], towards[2:6], strict=True))
            boxes.append(box._replace(frame=frame, x=x, y=y, w=w, h=h))
    return replace(labels, boxes=boxes, checked=checked)
