"""Write one clip's label table for a labelling tool. Each writer returns files by path.

`length` is the video's, in frames, where that is known.
"""

import json
import math
from collections.abc import Callable
from itertools import zip_longest
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np
import pandas as pd

from dronesift.common.errors import DronesiftError, warn
from dronesift.labels.formats import cvat as cvat_format
from dronesift.labels.formats import mot as mot_format

StatedSize = tuple[int, int] | None


def coco(clip: str, table: pd.DataFrame, size: StatedSize, length: int | None) -> dict[str, str]:
    width, height = _needed(size, clip)
    boxes, classes = _boxes(table)
    export = {
        "info": {"description": clip},
        "licenses": [],
        "categories": [
            {"id": number, "name": name, "supercategory": ""} for name, number in classes.items()
        ],
        "images": [
            {
                "id": frame + 1,
                "file_name": f"frame_{frame:06}.png",
                "width": width,
                "height": height,
            }
            for frame in table["frame"].unique().tolist()
        ],
        "annotations": [
            {
                "id": number,
                "image_id": box.frame + 1,
                "category_id": classes[box.label],
                "bbox": [box.x, box.y, box.w, box.h],
                "area": box.w * box.h,
                "segmentation": [],
                "iscrowd": int(box.ignore),
                "attributes": {"track_id": box.track} | _extras(box),
            }
            for number, box in enumerate(boxes.itertuples(), 1)
        ],
    }
    return {f"{clip}.json": json.dumps(export)}


def mot(clip: str, table: pd.DataFrame, size: StatedSize, length: int | None) -> dict[str, str]:
    """As CVAT writes and reads it: pixels from 0, with the class names beside."""
    listed = _checked_frames(clip, table, range(length or table["frame"].max() + 1))
    boxes, classes = _boxes(table)
    rows = (
        f"{box.frame + 1},{box.track + 1},{box.x},{box.y},{box.w},{box.h},"
        f"{int(not box.ignore)},{classes[box.label]},1.0\n"
        for box in boxes.itertuples()
    )
    return {
        f"{clip}/gt/gt.txt": "".join(rows),
        f"{clip}/gt/labels.txt": "".join(f"{name}\n" for name in classes),
    } | ({f"{clip}/gt/{mot_format.CHECKED_FRAMES}": listed} if listed else {})


def cvat(clip: str, table: pd.DataFrame, size: StatedSize, length: int | None) -> dict[str, str]:
    width, height = _needed(size, clip)
    boxes, classes = _boxes(table)
    frames = table["frame"].unique()
    start, stop, step = frames.min(), frames.max(), max(np.gcd.reduce(frames - frames.min()), 1)

    root = Element("annotations")
    _fill(root, version="1.1")
    task = SubElement(SubElement(root, "meta"), "task")
    _fill(task, name=clip, size=(stop - start) // step + 1, mode="interpolation")
    _fill(task, start_frame=start, stop_frame=stop, frame_filter=f"step={step}")
    _fill(SubElement(task, "original_size"), width=width, height=height)
    if listed := _checked_frames(clip, table, range(start, stop + 1, step)):
        SubElement(task, cvat_format.CHECKED_FRAMES).text = listed
    names = SubElement(task, "labels")
    for name in classes:
        _fill(SubElement(names, "label"), name=name)
    for number, ((_, label), rows) in enumerate(boxes.groupby(["track", "label"])):
        track = SubElement(root, "track", id=str(number), label=label)
        for box, after in zip_longest(rows.itertuples(), rows["frame"][1:]):
            corners = {"xtl": box.x, "ytl": box.y, "xbr": box.x + box.w, "ybr": box.y + box.h}
            common = {name: f"{value:.3f}" for name, value in corners.items()} | {
                "occluded": "0",
                "keyframe": "1",
            }
            shape = SubElement(track, "box", common, frame=str(box.frame), outside="0")
            if box.ignore:
                SubElement(shape, "attribute", name="ignore").text = "true"
            for name, value in _extras(box).items():
                SubElement(shape, "attribute", name=name).text = str(value)
            # Or CVAT would carry the box on, to the end of the task.
            if after != box.frame + step < (length or math.inf):
                SubElement(track, "box", common, frame=str(box.frame + step), outside="1")
    indent(root)
    return {f"{clip}.xml": tostring(root, "unicode") + "\n"}


WRITERS: dict[str, Callable[[str, pd.DataFrame, StatedSize, int | None], dict[str, str]]] = {
    "coco": coco,
    "mot": mot,
    "cvat": cvat,
}


def _boxes(table: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, int]]:
    boxes = table.dropna(subset="label").round(3)
    return boxes, {name: number for number, name in enumerate(sorted(set(boxes["label"])), 1)}


def _fill(parent: Element, **fields: object) -> None:
    for name, value in fields.items():
        SubElement(parent, name).text = str(value)


def _needed(size: StatedSize, clip: str) -> tuple[int, int]:
    if not size:
        raise DronesiftError(
            f"{clip}: this export states the picture's size, and the labels do not. Give --video "
            "or --size."
        )
    return size


def _extras(box: Any) -> dict[str, Any]:
    """What a detection has, and a label has not."""
    kinds = {"score": float, "event": int}
    return {
        n: kind(getattr(box, n)) for n, kind in kinds.items() if pd.notna(getattr(box, n, None))
    }


def _checked_frames(clip: str, table: pd.DataFrame, implied: range) -> str | None:
    """The format would make all of `implied` look checked. If they are not, this says which are."""
    frames = table["frame"].unique()
    if not (gaps := len(implied) - len(frames)):
        return None
    warn(f"{clip}: other tools will show {gaps} unlabelled frames as empty. COCO keeps them apart.")
    return " ".join(map(str, frames))
