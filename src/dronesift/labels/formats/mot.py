"""MOT: `frame, track, x, y, w, h, considered, class, visibility`, with frames from 1."""

import configparser
import re
from collections.abc import Iterator
from itertools import dropwhile

from dronesift.classes import TARGET
from dronesift.labels.model import Box, ClipLabels, frame_range, whole
from dronesift.labels.settings import LabelSettings
from dronesift.labels.source import LabelFile, Tree

SUFFIXES = {".txt", ".csv"}
ROW = re.compile(r'^[ "]*\d+(\.0*)?"?( *[,;\t][ "]*-?\d[\d.e+-]*"?){5,}[,;\s]*$', re.MULTILINE)


def recognise(file: LabelFile) -> bool:
    if file.path.parent.name.lower() == "det":  # a detector's output, shipped beside the truth
        return False
    return file.path.name.lower() == "gt.txt" or bool(ROW.search(file.head().replace("\r", "\n")))


def read(files: list[LabelFile], tree: Tree, settings: LabelSettings) -> Iterator[ClipLabels]:
    for file in files:
        names_file = tree.near(file.path, "labels.txt", levels=1)
        names = (
            [name.strip() for name in names_file.text().strip().splitlines()] if names_file else []
        )
        # A title or a header may stand above the first row.
        lines = list(file.lines())
        rows = [(place, _cells(line)) for place, line in list(dropwhile(_is_words, lines)) or lines]
        labels = ClipLabels(file.path, all_checked=True)
        base = settings.pixel_base
        if base == "auto":  # the specification counts from 1; CVAT, known by its layout, from 0
            base = (
                0
                if names_file or all(len(cells) in (8, 9) and "." in cells[2] for _, cells in rows)
                else 1
            )
            if base:
                labels.notes.append(
                    "pixels are taken to count from 1; if not, set labels.pixel_base: 0"
                )
        for place, cells in rows:
            with file.at(place):
                if not 6 <= len(cells) <= 10:
                    raise ValueError(f"{len(cells)} columns, where MOT has 6 to 10")
                if (frame := whole(cells[0]) - 1) < 0:
                    raise ValueError("MOT counts frames from 1, and this is frame 0 or less")
                x, y, w, h = map(float, cells[2:6])
                ignore = len(cells) > 6 and float(cells[6]) == 0
                label = _class_name(cells, names)
                labels.boxes.append(
                    Box(frame, label, x - base, y - base, w, h, ignore, whole(cells[1]))
                )
        if info := tree.near(file.path, "seqinfo.ini", levels=2):
            _add_sequence_info(labels, info)
        yield labels


def _is_words(line: tuple[str, str]) -> bool:
    return line[1].lstrip('"')[:1].isalpha()


def _cells(line: str) -> list[str]:
    if ";" in line:  # then any comma marks decimals
        line = line.replace(",", ".")
    return re.split(r"\s*[,;]\s*|\s+", line.replace('"', "").rstrip(",;"))


def _class_name(cells: list[str], names: list[str]) -> str:
    # Ten columns end in world coordinates, not in a class.
    number = whole(cells[7]) if len(cells) in (8, 9) else -1
    if number < 0:
        return names[0] if len(names) == 1 else TARGET
    if names and not 1 <= number <= len(names):
        raise ValueError(f"class {number}, but labels.txt has {len(names)} lines")
    return names[number - 1] if names else str(number)


def _add_sequence_info(labels: ClipLabels, file: LabelFile) -> None:
    parser = configparser.ConfigParser(interpolation=None)
    with file.at("[Sequence]"):
        try:
            parser.read_string(file.text())
        except configparser.Error as error:
            raise ValueError(error.message.splitlines()[0]) from error
        info = parser["Sequence"]
        if "seqLength" in info:
            labels.checked, labels.all_checked = frame_range(0, int(info["seqLength"])), False
        if "imWidth" in info:
            labels.size = int(info["imWidth"]), int(info["imHeight"])
