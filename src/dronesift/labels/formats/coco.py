"""COCO detection JSON. A frame is known by its `file_name`; ids are arbitrary."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from dronesift.boxes import NO_TRACK
from dronesift.common.tables import flag
from dronesift.labels.model import NO_PLACE, Box, around, upright
from dronesift.labels.pictures import Picture, Pictures
from dronesift.labels.settings import LabelSettings
from dronesift.labels.source import MALFORMED, LabelFile, Tree

SUFFIXES = {".json"}


def recognise(file: LabelFile) -> bool:
    return file.mentions("images") and file.mentions("categories")


def read(files: list[LabelFile], tree: Tree, settings: LabelSettings) -> Iterator[Pictures]:
    for file in files:
        export = file.json(_shrunk)
        with file.at("images and categories"):
            names = {
                category["id"]: str(category["name"] or "") for category in export["categories"]
            }
            pictures = {
                image["id"]: Picture(
                    str(image["file_name"]),
                    (int(image["width"]), int(image["height"])) if image.get("width") else None,
                    [],
                )
                for image in export["images"]
            }
            if len(pictures) < len(export["images"]):
                raise ValueError("two images have one id")
            annotations = list(export.get("annotations") or ())
        for position, item in enumerate(annotations):
            with file.at(f"annotations[{position}]"):
                image, category, *box = item if isinstance(item, tuple) else _annotation(item)
                if image not in pictures or category not in names:
                    raise ValueError("its image_id or category_id is not listed")
                pictures[image].boxes.append(Box(0, names[category], *box))
                annotations[position] = export["annotations"][position] = None
        yield Pictures(file.path, list(pictures.values()))


def _shrunk(item: dict[str, Any]) -> Any:
    try:
        return _annotation(item) if "image_id" in item else item
    except MALFORMED:
        return item  # it fails again where its place is known


def _annotation(item: dict[str, Any]) -> tuple[Any, ...]:
    extra, outlines = item.get("attributes") or {}, item.get("segmentation")
    if any(item.get("bbox") or ()):
        x, y, w, h = map(float, item["bbox"])
        box = upright(x, y, w, h, float(extra.get("rotation", 0)))
    elif outlines and isinstance(outlines, list):
        box = around(zip(*[map(float, chain(*outlines))] * 2, strict=True))
    else:  # key points, or a mask with no box
        box = (*map(float, (item.get("keypoints") or NO_PLACE)[:2]), 0.0, 0.0)  # type: ignore[assignment]
    ignore = flag(str(item.get("iscrowd") or "")) or flag(str(item.get("ignore") or ""))
    return item["image_id"], item["category_id"], *box, ignore, int(extra.get("track_id", NO_TRACK))
