"""Drone-vs-Bird: a line a frame, `frame count x y w h class ...`."""

import re
from collections.abc import Iterator

from dronesift.classes import TARGET
from dronesift.labels.model import Box, ClipLabels, whole
from dronesift.labels.settings import LabelSettings
from dronesift.labels.source import LabelFile, Tree

SUFFIXES = {".txt"}
ROW = re.compile(r"^[ \t]*\d+[ \t]+(0|[1-9]\d*([ \t]+\S+){4,})[ \t]*$", re.MULTILINE)


def recognise(file: LabelFile) -> bool:
    found = ROW.search(file.head().replace("\r", "\n"))
    return found is not None and _fields_per_box(found[0].split()) is not None


def read(files: list[LabelFile], tree: Tree, settings: LabelSettings) -> Iterator[ClipLabels]:
    base = int(settings.pixel_base == 1)
    for file in files:
        labels = ClipLabels(file.path)
        for place, line in file.lines():
            with file.at(place):
                cells = line.split()
                if not (fields := _fields_per_box(cells)):
                    raise ValueError(
                        f"it promises {cells[1]} boxes but has {len(cells) - 2} more values"
                    )
                frame = whole(cells[0])
                labels.checked.add(frame)
                for start in range(2, len(cells), fields):
                    x, y, w, h = map(float, cells[start : start + 4])
                    label = cells[start + 4] if fields == 5 else TARGET
                    labels.boxes.append(Box(frame, label, x - base, y - base, w, h))
        yield labels


def _fields_per_box(cells: list[str]) -> int | None:
    """Five, or four in the early files, which name no class."""
    return next((fields for fields in (5, 4) if len(cells) == 2 + fields * whole(cells[1])), None)
