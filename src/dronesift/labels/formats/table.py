"""Our CSV: `frame,label,x,y,w,h`, with optional `clip`, `ignore` and `track`."""

import re
import sys
from collections.abc import Iterator
from functools import partial
from itertools import product

from dronesift.boxes import NO_TRACK
from dronesift.common.tables import find_header, flag, read_rows
from dronesift.labels.model import Box, ClipLabels, whole
from dronesift.labels.settings import LabelSettings
from dronesift.labels.source import LabelFile, Tree

SUFFIXES = {".csv", ".tsv", ".txt"}
# Each column, and what else people call it.
COLUMNS = {
    "frame": ["frame"], "label": ["label", "class"], "x": ["x", "left"], "y": ["y", "top"],
    "w": ["w", "width"], "h": ["h", "height"],
}  # fmt: skip
THOUSANDS = re.compile(r"-?\d{1,3},\d{3}")


def recognise(file: LabelFile) -> bool:
    """One that should hold labels may lack a column, so that it gets a message about columns."""
    head = file.head()
    nearly = file.expected and any(
        find_header(head, ["frame", other]) for other in ("label", "class", "x")
    )
    return nearly or _header(head) is not None


def _header(head: str) -> tuple[str, ...] | None:
    return next((names for names in product(*COLUMNS.values()) if find_header(head, names)), None)


def read(files: list[LabelFile], tree: Tree, settings: LabelSettings) -> Iterator[ClipLabels]:
    for file in files:
        text, header = file.text(), _header(file.head()) or tuple(COLUMNS)
        rows = partial(read_rows, file.path, text, header)
        has_points = "." in text and any(
            "." in row[name] for _, row in rows() for name in header[2:]
        )
        clips: dict[str, ClipLabels] = {}
        for line, row in rows():
            if (name := row.get("clip", "")) not in clips:
                clips[name] = ClipLabels(file.path, name or None)
            with file.at(f"line {line}"):
                frame = whole(_number(row, "frame", has_points=True))
                if not any(cells := [row[column] for column in header[1:]]):
                    clips[name].checked.add(frame)
                    continue
                if not all(cells):
                    raise ValueError(
                        "a box needs all of label, x, y, w and h; an empty frame has none"
                    )
                x, y, w, h = (_number(row, column, has_points) for column in header[2:])
                ignore, track = flag(row.get("ignore", "")), whole(row.get("track") or NO_TRACK)
                clips[name].boxes.append(
                    Box(frame, sys.intern(cells[0]), x, y, w, h, ignore, track)
                )
        yield from clips.values() or [ClipLabels(file.path)]


def _number(row: dict[str, str], column: str, has_points: bool) -> float:
    cell = row[column]
    if has_points and "," in cell and THOUSANDS.fullmatch(cell):
        raise ValueError(f"the comma in {cell!r} could mark decimals or thousands")
    try:
        return float(cell.replace(",", "."))
    except ValueError as error:
        raise ValueError(f"column {column} has {cell!r}, which is not a number") from error
