"""As tracking benchmarks publish them: a line a frame, `x, y, w, h`, of the one drone."""

import re
from collections.abc import Iterator

from dronesift.classes import TARGET
from dronesift.labels.model import Box, ClipLabels
from dronesift.labels.settings import LabelSettings
from dronesift.labels.source import LabelFile, Tree

SUFFIXES = {".txt", ".csv"}
ROW = re.compile(r"(?:(?:-?\d[\d.e+]*|nan)(?:\s*[,;]\s*|\s+|$)){4}", re.IGNORECASE)


def recognise(file: LabelFile) -> bool:
    """Any table might have four numbers, so its name must say that they are labels."""
    named = file.expected or re.search(r"gt|truth|anno", "/".join(file.path.parts[-2:]), re.I)
    lines = file.head().strip().splitlines()[:10]
    return bool(named and lines) and all(ROW.fullmatch(line.strip()) for line in lines)


def read(files: list[LabelFile], tree: Tree, settings: LabelSettings) -> Iterator[ClipLabels]:
    base = int(settings.pixel_base == 1)
    for file in files:
        labels = ClipLabels(file.path)
        for frame, (place, line) in enumerate(file.lines()):
            with file.at(place):
                if len(cells := re.split(r"\s*[,;]\s*|\s+", line.rstrip(",;"))) != 4:
                    raise ValueError(f"{len(cells)} values, where x, y, w and h are 4")
                x, y, w, h = map(float, cells)
            if w > 0 or h > 0:
                labels.boxes.append(Box(frame, TARGET, x - base, y - base, w, h, track=0))
            else:  # zeros, NaN or -100 say that it is out of sight
                labels.checked.add(frame)
        yield labels
