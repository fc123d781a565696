"""Our CSV: `frame,label,x,y,w,h`, with optional `clip`, `ignore` and `track`."""

import re
from collections.abc import Iterator

from dronesift.boxes import NO_TRACK
from dronesift.common.tables import find_header, flag, read_table
from dronesift.labels.model import Box, ClipLabels, whole
from dronesift.labels.settings import LabelSettings
from dronesift.labels.source import LabelFile, Tree

SUFFIXES = {".csv", ".tsv", ".txt"}
REQUIRED = ["frame", "label", "x", "y", "w", "h"]


def recognise(file: LabelFile) -> bool:
    # Looser than what reading needs, so that a missing column gets a message about columns.
    return any(find_header(file.head(), ["frame", other]) for other in ("label", "x"))


def read(files: list[LabelFile], tree: Tree, settings: LabelSettings) -> Iterator[ClipLabels]:
    for file in files:
        table = read_table(file.path, file.content(), REQUIRED)
        has_points = table[REQUIRED[2:]].stack().str.contains(".", regex=False).any()
        clips: dict[str, ClipLabels] = {}
        for line, row in zip(table.index, table.to_dict("records"), strict=True):
            name = row.get("clip", "")
            if name not in clips:
                clips[name] = ClipLabels(file.path, name or None)
            with file.at(f"line {line}"):
                frame = whole(_number(row["frame"], has_points=True))
                clips[name].checked.add(frame)
                if not any(cells := [row[column] for column in REQUIRED[1:]]):
                    continue
                if not all(cells):
                    raise ValueError(
                        "a box needs all of label, x, y, w and h; an empty frame has none"
                    )
                x, y, w, h = (_number(cell, has_points) for cell in cells[1:])
                track = whole(row.get("track") or NO_TRACK)
                clips[name].boxes.append(
                    Box(frame, cells[0], x, y, w, h, flag(row.get("ignore", "")), track)
                )
        yield from clips.values() or [ClipLabels(file.path)]


def _number(cell: str, has_points: bool) -> float:
    if has_points and re.fullmatch(r"-?\d{1,3},\d{3}", cell):
        raise ValueError(f"the comma in {cell!r} could mark decimals or thousands")
    return float(cell.replace(",", "."))
