"""Pascal VOC: an XML file a frame, with corners."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from dronesift.boxes import NO_TRACK
from dronesift.common.tables import flag
from dronesift.labels.model import Box, upright, whole
from dronesift.labels.pictures import Picture, Pictures
from dronesift.labels.settings import LabelSettings
from dronesift.labels.source import LabelFile, Tree

SUFFIXES = {".xml"}
CORNERS = ("xmin", "ymin", "xmax", "ymax")


def recognise(file: LabelFile) -> bool:
    head = file.head()
    return bool(re.search(r"<annotation[\s>]", head)) and "<annotations" not in head


def read(files: list[LabelFile], tree: Tree, settings: LabelSettings) -> Iterator[Pictures]:
    exports: dict[Path, list[LabelFile]] = defaultdict(list)
    for file in files:
        folders = [folder for folder in file.path.parents[:4] if folder.name == "Annotations"]
        exports[folders[0] if folders else file.path.parent].append(file)
    for folder, members in exports.items():
        base = settings.pixel_base
        if base == "auto":
            base = (
                0
                if tree.near(folder, "labelmap.txt", levels=1)
                or any(map(_counts_from_zero, members))
                else 1
            )
        export = Pictures(folder, [_picture(file, folder, base) for file in members])
        if base == 1 and settings.pixel_base == "auto":
            export.notes.append(
                "pixels are taken to count from 1; if not, set labels.pixel_base: 0"
            )
        yield export


def _counts_from_zero(file: LabelFile) -> bool:
    """The devkit has whole pixels from 1. CVAT writes fractions, from 0."""
    return bool(re.search(rb"<[xy]min>\s*(0\s*<|\d+\.)", file.content()))


def _picture(file: LabelFile, folder: Path, base: int) -> Picture:
    root = file.xml()
    with file.at("<size>"):
        width, height = (whole(root.findtext(f"size/{side}") or 0) for side in ("width", "height"))
    boxes = []
    for position, item in enumerate(root.findall("object"), 1):
        with file.at(f"object {position}"):
            boxes.append(_box(item, base))
    return Picture(
        file.path.relative_to(folder).as_posix(), (width, height) if width else None, boxes
    )


def _box(item: Element, base: int) -> Box:
    corners = {corner.tag: corner.text or "" for corner in item.findall("bndbox/*")}
    left, top, right, bottom = (float(corners[name]) for name in CORNERS)
    left, top = left - base, top - base  # from 1 and inclusive, the far corner is already right
    extra = {a.findtext("name"): a.findtext("value") for a in item.findall("attributes/attribute")}
    box = upright(left, top, right - left, bottom - top, float(extra.get("rotation") or 0))
    difficult = flag((item.findtext("difficult") or "").strip())
    return Box(
        0, item.findtext("name") or "", *box, difficult, whole(extra.get("track_id") or NO_TRACK)
    )
