"""COCO detection JSON. A frame is known by its `file_name`; ids are arbitrary."""

from collections.abc import Iterator

from dronesift.boxes import NO_TRACK
from dronesift.common.tables import flag
from dronesift.labels.model import Box, ClipLabels, upright
from dronesift.labels.pictures import Picture, group_pictures
from dronesift.labels.settings import LabelSettings
from dronesift.labels.source import LabelFile, Tree

SUFFIXES = {".json"}


def recognise(file: LabelFile) -> bool:
    content = file.content()
    return b'"images"' in content and b'"categories"' in content


def read(files: list[LabelFile], tree: Tree, settings: LabelSettings) -> Iterator[ClipLabels]:
    for file in files:
        export = file.json()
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
            annotations = list(export["annotations"])
        for position, item in enumerate(annotations):
            with file.at(f"annotations[{position}]"):
                if item["image_id"] not in pictures or item["category_id"] not in names:
                    raise ValueError("its image_id or category_id is not listed")
                extra = item.get("attributes") or {}
                x, y, w, h = map(float, item["bbox"])
                box = upright(x, y, w, h, float(extra.get("rotation", 0)))
                ignore = any(flag(str(item.get(key) or "")) for key in ("iscrowd", "ignore"))
                track = int(extra.get("track_id", NO_TRACK))
                pictures[item["image_id"]].boxes.append(
                    Box(0, names[item["category_id"]], *box, ignore, track)
                )
        yield from group_pictures(file.path, pictures.values())
