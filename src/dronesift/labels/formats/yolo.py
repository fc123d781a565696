"""YOLO and Ultralytics: a text file a frame, with `class cx cy w h` as shares of the picture."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from dronesift.boxes import NO_TRACK
from dronesift.labels.model import Box, whole
from dronesift.labels.pictures import EXTENSION, Picture, Pictures, telling
from dronesift.labels.settings import LabelSettings
from dronesift.labels.source import LabelFile, Tree
from dronesift.video.images import IMAGE_SUFFIXES

SUFFIXES = {".txt"}
NAME_FILES = ("obj.names", "data.yaml", "data.yml", "dataset.yaml", "classes.txt")
ROW = re.compile(r"\d+(\.0*)?\s+(\d+\s+)?-?\d*[.,]\d[\de+-]*(\s+[-\d.,e+]+){3,}", re.IGNORECASE)


def recognise(file: LabelFile) -> bool:
    """A frame's file, empty or not, or a list of the pictures."""
    first = next(
        (line.strip() for line in file.head().splitlines() if line.strip() and line[0] != "#"), ""
    )
    if _is_list(first):
        return True
    stem, folders = file.path.stem, "/".join(file.path.parts[-4:-1])
    of_a_picture = (
        stem[-1].isdigit() or re.search(r"\blabels\b|obj_\w+_data", folders) or _has_image(file)
    )
    return bool(of_a_picture) and (not first or _is_row(first))


def _is_row(line: str) -> bool:
    """Other formats have rows of numbers too, in pixels."""
    shares = line.replace(",", ".").split()[2:-1]
    return bool(ROW.fullmatch(line)) and not all(
        re.match(r"[2-9]|\d\d", cell) for cell in shares[-2:]
    )


def _has_image(file: LabelFile) -> bool:
    return any(file.path.with_suffix(suffix).exists() for suffix in IMAGE_SUFFIXES)


def _is_list(line: str) -> bool:
    return bool(re.search(r"^[^,;]+\.(png|jpe?g|bmp|tiff?|webp)$", line, re.IGNORECASE))


def read(files: list[LabelFile], tree: Tree, settings: LabelSettings) -> Iterator[Pictures]:
    exports: dict[LabelFile | Path, list[LabelFile]] = defaultdict(list)
    for file in files:
        exports[tree.near(file.path, *NAME_FILES) or file.path.parent].append(file)
    for shared, members in exports.items():
        names_file = shared if isinstance(shared, LabelFile) else None
        root = Path(os.path.commonpath([file.path.parent for file in members]))
        if not names_file and not any(file.size for file in members):
            continue  # empty text files alone say nothing
        names = _names(names_file) if names_file else {}
        is_pose = bool(names_file and "kpt_shape" in names_file.text())
        listed: dict[tuple[str, ...], Picture] = {}
        found: list[Picture] = []
        for file in members:
            lines = list(file.lines())
            if lines and _is_list(lines[0][1]):
                # Ultralytics writes no file for an empty frame. Only the list shows it was seen.
                paths = (line.replace("\\", "/") for _, line in lines)
                listed |= {
                    _key(path): Picture(path, None, []) for path in map(_inside_export, paths)
                }
            else:
                name = file.path.relative_to(root).as_posix()
                found.append(
                    Picture(name, None, [_box(file, *line, names, is_pose) for line in lines])
                )
        labelled = {_key(picture.name) for picture in found}
        yield Pictures(
            root,
            [*(p for p in listed.values() if _key(p.name) not in labelled), *found],
            relative=True,
        )


def _inside_export(path: str) -> str:
    """Lists often hold another machine's absolute paths."""
    return re.sub(r"^.*/(?=(images|obj_\w+_data)/)", "", path)


def _key(name: str) -> tuple[str, ...]:
    """The same for a picture and for its label file."""
    return telling(PurePosixPath(EXTENSION.sub("", name)).parts)


def _names(file: LabelFile) -> dict[int, str]:
    if file.path.suffix not in (".yaml", ".yml"):
        return dict(enumerate(name.strip() for name in file.text().strip().splitlines()))
    with file.at("names"):
        try:
            names = YAML(typ="safe", pure=True).load(file.text())["names"]
        except (YAMLError, RecursionError) as error:
            raise ValueError(f"not valid YAML ({' '.join(str(error).split())})") from error
        pairs = names.items() if isinstance(names, dict) else enumerate(names)
        named = {int(number): name for number, name in pairs}
        if not all(isinstance(name, str | int) for name in named.values()):
            raise ValueError("each class name must be plain text")
        return {number: str(name) for number, name in named.items()}


def _box(file: LabelFile, place: str, line: str, names: dict[int, str], is_pose: bool) -> Box:
    with file.at(place):
        number, *values = (float(cell.replace(",", ".")) for cell in line.split())
        track = NO_TRACK
        if len(values) == 5 and line.split()[1].isdigit() and not line.split()[5].isdigit():
            track = whole(values.pop(0))  # as trackers' data sets have it
        if len(values) in (4, 5) or is_pose:  # a track number, a score or key points may follow
            cx, cy, w, h = values[:4]
            x, y = cx - w / 2, cy - h / 2
        elif len(values) >= 6 and len(values) % 2 == 0:  # a polygon or a turned box
            x, y = min(values[::2]), min(values[1::2])
            w, h = max(values[::2]) - x, max(values[1::2]) - y
        else:
            raise ValueError("expected a class and four numbers")
        if max(x, y, w, h) > 1.5:
            raise ValueError("YOLO coordinates run from 0 to 1, and these look like pixels")
        if names and whole(number) not in names:
            raise ValueError(f"class {number:g} has no name; there are {len(names)}")
        return Box(0, names.get(whole(number), str(whole(number))), x, y, w, h, track=track)
