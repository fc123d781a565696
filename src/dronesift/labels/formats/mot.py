"""MOT: `frame, track, x, y, w, h, considered, class, visibility`, with frames from 1."""

import configparser
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import dropwhile

from dronesift.classes import TARGET
from dronesift.labels.model import Box, ClipLabels, frame_range, whole
from dronesift.labels.settings import LabelSettings
from dronesift.labels.source import LabelFile, Tree, number_cells

SUFFIXES = {".txt", ".csv"}
CHECKED_FRAMES = "frames.checked"  # ours, in an export where the rest are not known to be empty
ROW = re.compile(r'^[ "]*\d+(\.0*)?"?( *[,;\t][ "]*-?\d[\d.eE+-]*"?){5,}[,;\s]*$', re.MULTILINE)


def recognise(file: LabelFile) -> bool:
    if file.path.parent.name.lower() == "det":  # a detector's output, shipped beside the truth
        return False
    head = file.head().replace("\r", "\n")
    if not (row := ROW.search(head)):
        return file.path.name.lower() == "gt.txt" and not head.strip()
    cells, above = number_cells(row[0].strip()), head[: row.start()].strip().splitlines()
    names = number_cells(above[-1].strip()) if above else []
    is_other_table = len(names) == len(cells) and not re.search(r"id|track|object", names[1], re.I)
    return len(cells) <= 10 and float(cells[1]).is_integer() and not is_other_table


def read(files: list[LabelFile], tree: Tree, settings: LabelSettings) -> Iterator[ClipLabels]:
    for file in files:
        names_file = tree.near(file.path, "labels.txt", levels=1)
        names = (
            [name.strip() for name in names_file.text().strip().splitlines()] if names_file else []
        )
        info = tree.near(file.path, "seqinfo.ini", levels=2)
        labels, layout = ClipLabels(file.path, all_checked=True), _Layout()
        for place, cells in _rows(file):
            with file.at(place):
                layout.learn(cells)
        # The specification counts both from 1. CVAT counts pixels from 0, and DarkLabel both.
        is_cvat = bool(names_file) or layout.like_cvat
        frame_base, base = settings.frame_base, settings.pixel_base
        if frame_base == "auto":
            frame_base = 0 if layout.has_frame_0 else 1
            if frame_base and not (is_cvat or info):
                labels.notes.append(
                    "frames are taken to count from 1; if not, set labels.frame_base: 0"
                )
        if base == "auto":
            base = 1 if frame_base and not is_cvat else 0
            if base:
                labels.notes.append(
                    "pixels are taken to count from 1; if not, set labels.pixel_base: 0"
                )
        for place, cells in _rows(file):
            with file.at(place):
                x, y, w, h = map(float, cells[2:6])
                ignore = len(cells) > 6 and float(cells[6]) == 0
                number = whole(cells[7]) if layout.has_classes and len(cells) > 7 else -1
                frame, label = whole(cells[0]) - frame_base, _class_name(number, names)
                labels.boxes.append(
                    Box(frame, label, x - base, y - base, w, h, ignore, whole(cells[1]))
                )
        if info:
            _add_sequence_info(labels, info)
        if listed := tree.near(file.path, CHECKED_FRAMES, levels=1):
            with listed.at("its frames"):
                labels.checked, labels.all_checked = set(map(int, listed.text().split())), False
        yield labels


@dataclass
class _Layout:
    """What only a whole file can tell."""

    has_frame_0: bool = False
    like_cvat: bool = True
    has_classes: bool = True

    def learn(self, cells: list[str]) -> None:
        if not 6 <= len(cells) <= 10:
            raise ValueError(f"{len(cells)} columns, where MOT has 6 to 10")
        self.has_frame_0 |= whole(cells[0]) == 0
        self.like_cvat &= len(cells) in (8, 9) and "." in cells[2]
        # Ten columns end in world coordinates; or, in VisDrone, in class, truncation and occlusion.
        self.has_classes &= len(cells) < 10 or (cells[7].isdigit() and {*cells[8:]} <= {*"012"})


def _rows(file: LabelFile) -> Iterator[tuple[str, list[str]]]:
    """A title or a header may stand above the first."""
    return ((place, number_cells(line)) for place, line in dropwhile(_is_words, file.lines()))


def _is_words(line: tuple[str, str]) -> bool:
    return line[1].lstrip('"')[:1].isalpha()


def _class_name(number: int, names: list[str]) -> str:
    if number < 0:
        return names[0] if len(names) == 1 else TARGET
    if names and not 1 <= number <= len(names):
        raise ValueError(f"class {number}, but labels.txt has {len(names)} lines")
    return names[number - 1] if names else sys.intern(str(number))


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
