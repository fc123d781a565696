"""Put a file's labels on a clip's frames and pixels, or refuse where they cannot belong to it."""

import math
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from dronesift.boxes import NO_TRACK, XYWH, areas, clip_boxes
from dronesift.classes import IGNORE
from dronesift.common.errors import DronesiftError
from dronesift.labels.model import MAX_FRAMES, Box, ClipLabels
from dronesift.labels.settings import LabelSettings
from dronesift.video.info import VideoInfo

COLUMN_TYPES = (
    {"frame": int, "label": "str"} | dict.fromkeys(XYWH, float) | {"ignore": bool, "track": int}
)
MAX_OUTSIDE_SHARE = 0.1  # a tracker may leave a few boxes off the picture; more means another size


def place_all(
    clip: str,
    parts: list[ClipLabels],
    info: VideoInfo | None,
    settings: LabelSettings,
    size: tuple[int, int] | None = None,
) -> tuple[pd.DataFrame, list[str]]:
    """One table from all of a clip's labels, and what their owner should be told."""
    tables = [place(part, info, settings, size) for part in parts or [ClipLabels(Path(clip))]]
    owners: dict[int, Path] = {}
    for part, table in zip(parts, tables, strict=False):
        if twice := owners.keys() & set(table["frame"]):
            raise DronesiftError(
                f"{owners[min(twice)]} and {part.source} both label frame {min(twice)} of {clip}. "
                "Keep one."
            )
        owners |= dict.fromkeys(table["frame"], part.source)
    notes = [f"{part.source}: {note}" for part in parts for note in part.notes]
    if parts and info and (info.damage or info.usable_frames < info.frames):
        cause = "damage" if info.damage else "a change of picture size"
        notes.append(
            f"{clip}: labels from frame {info.usable_frames} on are not used, because of {cause} "
            "there"
        )
    return pd.concat(tables).sort_values("frame", kind="stable", ignore_index=True), notes


def place(
    labels: ClipLabels,
    info: VideoInfo | None,
    settings: LabelSettings,
    size: tuple[int, int] | None = None,
) -> pd.DataFrame:
    """A row a box, and a row with no label or box for each known-empty frame.

    Without `info` the file is taken at its word, and `size` stands in for the picture's.
    """
    _check_values(labels)
    if info:
        size = info.width, info.height
        if labels.size and labels.size != size:
            raise DronesiftError(
                f"{labels.source}: made for {labels.size[0]}x{labels.size[1]} pictures, but the "
                f"video is {size[0]}x{size[1]}. Use the video that was labelled."
            )
        labels = _by_time(_by_image_name(labels, info), info)
    boxes = _in_pixels(labels, size or labels.size)

    frames = labels.checked | {box.frame for box in labels.boxes}
    end = max(frames, default=-1) + 1
    if info and end > info.frames and not info.damage:
        raise DronesiftError(
            f"{labels.source}: labels {end} frames (0 to {end - 1}), but the video has "
            f"{info.frames}. Use the video that was labelled, and check that the labels count "
            "frames as their format does."
        )
    if labels.all_checked:
        frames = set(range(info.frames if info else end))

    names = boxes["label"].str.strip().str.lower()
    boxes["label"] = names.map(lambda name: settings.classes.get(name, name))
    boxes = boxes.dropna(subset="label")
    boxes["ignore"] |= boxes["label"] == IGNORE
    empty = pd.DataFrame(
        {"frame": sorted(frames - set(boxes["frame"])), "ignore": False, "track": NO_TRACK}
    )
    table = pd.concat([boxes, empty]).astype(COLUMN_TYPES)
    if info:
        table = table[table["frame"] < info.usable_frames]
    return table.sort_values("frame", kind="stable", ignore_index=True)


def _check_values(labels: ClipLabels) -> None:
    for frame in labels.checked | {box.frame for box in labels.boxes}:
        if not 0 <= frame < MAX_FRAMES and not labels.image_names:
            raise DronesiftError(
                f"{labels.source}: frame {frame} is not in 0 to {MAX_FRAMES:,}. Correct it."
            )
    for box in labels.boxes:
        if not (all(map(math.isfinite, box[2:6])) and min(box.w, box.h) >= 0 and box.label.strip()):
            raise DronesiftError(
                f"{labels.source}, frame {box.frame}: {box.label!r} at {box[2:6]} is not a box. It "
                "needs a class, and a width and height that are not negative."
            )


def _in_pixels(labels: ClipLabels, size: tuple[int, int] | None) -> pd.DataFrame:
    boxes = pd.DataFrame(labels.boxes, columns=Box._fields).astype(COLUMN_TYPES)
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
    return boxes[areas(boxes[XYWH].to_numpy()) > 0]


def _by_image_name(labels: ClipLabels, info: VideoInfo) -> ClipLabels:
    """In a folder of images, `0001.txt` belongs to `0001.jpg`, whichever frame that is."""
    if not (labels.image_names and info.image_names):
        return labels
    position = {name.lower(): frame for frame, name in enumerate(info.image_names)}
    if missing := [name for name in labels.image_names.values() if name.lower() not in position]:
        raise DronesiftError(
            f"{labels.source}: labels {missing[0]!r}, but no image has that name (the first is "
            f"{info.image_names[0]!r}). Use the images that were labelled."
        )
    moved = {frame: position[name.lower()] for frame, name in labels.image_names.items()}
    boxes = [box._replace(frame=moved[box.frame]) for box in labels.boxes]
    return replace(labels, boxes=boxes, checked=set(moved.values()))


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
