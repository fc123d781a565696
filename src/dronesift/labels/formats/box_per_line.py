"""As tracking benchmarks publish them: a line a frame, `x, y, w, h`, of the one drone."""

import re
from collections.abc import Iterator

from dronesift.classes import TARGET
from dronesift.labels.model import Box, ClipLabels
from dronesift.labels.settings import LabelSettings
from dronesift.labels.source import LabelFile, Tree, number_cells

SUFFIXES = {".txt", ".csv"}
NUMBER = re.compile(r"-?\d[\d.e+-]*|nan", re.IGNORECASE)


def recognise(file: LabelFile) -> bool:
    """Any table might have four numbers, so its name must say that they are labels."""
    named = file.expected or re.search(r"gt|truth|anno", "/".join(file.path.parts[-2:]), re.I)
    first = number_cells((file.head().strip().splitlines() or [""])[0])
    return bool(named) and len(first) == 4 and all(map(NUMBER.fullmatch, first))


def read(files: list[LabelFile], tree: Tree, settings: LabelSettings) -> Iterator[ClipLabels]:
    base = int(settings.pixel_base == 1)
    for file in files:
        labels = ClipLabels(file.path)
        for frame, (place, line) in enumerate(file.lines()):
            with file.at(place):
                if len(cells := number_cells(line)) != 4:
                    raise ValueError(f"{len(cells)} values, where x, y, w and h are 4")
                x, y, w, h = map(float, cells)
            if w > 0 or h > 0:
                labels.boxes.append(Box(frame, TARGET, x - base, y - base, w, h, track=0))
            else:  # zeros, NaN or -100 say that it is out of sight
                labels.checked.add(frame)
        yield labels
