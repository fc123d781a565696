"""Write one clip's label table for a labelling tool. Each writer returns files by relative path."""

import json
from collections.abc import Callable
from itertools import zip_longest
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np
import pandas as pd

from dronesift.common.errors import DronesiftError, warn

StatedSize = tuple[int, int] | None


def coco(clip: str, table: pd.DataFrame, size: StatedSize) -> dict[str, str]:
    width, height = _needed(size, clip)
    boxes, classes = _boxes(table)
    export = {
        "categories": [{"id": number, "name": name} for name, number in classes.items()],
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
                "iscrowd": int(box.ignore),
                "attributes": {"track_id": box.track},
            }
            for number, box in enumerate(boxes.itertuples(), 1)
        ],
    }
    return {f"{clip}.json": json.dumps(export)}


def mot(clip: str, table: pd.DataFrame, size: StatedSize) -> dict[str, str]:
    """As CVAT writes and reads it: pixels from 0, with the class names beside."""
    _warn_of_unlabelled(clip, table, 0, 1)
    boxes, classes = _boxes(table)
    rows = (
        f"{box.frame + 1},{box.track + 1},{box.x},{box.y},{box.w},{box.h},"
        f"{int(not box.ignore)},{classes[box.label]},1.0\n"
        for box in boxes.itertuples()
    )
    return {
        f"{clip}/gt/gt.txt": "".join(rows),
        f"{clip}/gt/labels.txt": "".join(f"{name}\n" for name in classes),
    }


def cvat(clip: str, table: pd.DataFrame, size: StatedSize) -> dict[str, str]:
    width, height = _needed(size, clip)
    boxes, classes = _boxes(table)
    frames = table["frame"].unique()
    start, stop, step = frames.min(), frames.max(), max(np.gcd.reduce(frames - frames.min()), 1)
    _warn_of_unlabelled(clip, table, start, step)

    root = Element("annotations")
    _fill(root, version="1.1")
    task = SubElement(SubElement(root, "meta"), "task")
    _fill(task, name=clip, size=(stop - start) // step + 1, mode="interpolation")
    _fill(task, start_frame=start, stop_frame=stop, frame_filter=f"step={step}")
    _fill(SubElement(task, "original_size"), width=width, height=height)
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
            if after != box.frame + step <= stop:  # or CVAT would carry the box on
                SubElement(track, "box", common, frame=str(box.frame + step), outside="1")
    indent(root)
    return {f"{clip}.xml": tostring(root, "unicode") + "\n"}


WRITERS: dict[str, Callable[[str, pd.DataFrame, StatedSize], dict[str, str]]] = {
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


def _warn_of_unlabelled(clip: str, table: pd.DataFrame, start: int, step: int) -> None:
    if gaps := (table["frame"].max() - start) // step + 1 - table["frame"].nunique():
        warn(
            f"{clip}: {gaps} unlabelled frames will look empty in this format. COCO keeps them "
            "apart."
        )
