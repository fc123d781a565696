"""LabelMe and X-AnyLabeling: a JSON file an image, with shapes made of points."""

import math
from collections.abc import Iterator
from itertools import groupby

from dronesift.labels.model import Box, around
from dronesift.labels.pictures import Picture, Pictures
from dronesift.labels.settings import LabelSettings
from dronesift.labels.source import LabelFile, Tree

SUFFIXES = {".json"}


def recognise(file: LabelFile) -> bool:
    return file.mentions("shapes") and file.mentions("imagePath")


def read(files: list[LabelFile], tree: Tree, settings: LabelSettings) -> Iterator[Pictures]:
    for folder, members in groupby(files, lambda file: file.path.parent):
        yield Pictures(folder, list(map(_picture, members)))


def _picture(file: LabelFile) -> Picture:
    export, boxes = file.json(), []
    with file.at("imageWidth and imageHeight"):
        size = (
            (int(export["imageWidth"]), int(export["imageHeight"]))
            if export.get("imageWidth")
            else None
        )
        shapes = list(export["shapes"])
    for position, shape in enumerate(shapes, 1):
        with file.at(f"shape {position}"):
            points = [(float(x), float(y)) for x, y in shape["points"]]
            if shape.get("shape_type") == "circle":
                (x, y), radius = points[0], math.dist(*points)
                points = [(x - radius, y - radius), (x + radius, y + radius)]
            elif shape.get("shape_type") in ("point", "points", "line", "linestrip"):
                points = points[:1]
            boxes.append(
                Box(0, str(shape["label"] or ""), *around(points), bool(shape.get("difficult")))
            )
    # The file is renamed with its image, and `imagePath` is not.
    return Picture(file.path.stem + ".png", size, boxes)
