"""Recognise label files by their content, and read them."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Protocol

from dronesift.common.errors import DronesiftError
from dronesift.common.settings import LabelFormat, LabelSettings
from dronesift.labels.formats import (
    anti_uav,
    coco,
    cvat,
    drone_vs_bird,
    label_studio,
    matlab,
    mot,
    table,
    voc,
    yolo,
)
from dronesift.labels.model import ClipLabels
from dronesift.labels.source import LabelFile, Tree


class Format(Protocol):
    SUFFIXES: set[str]

    def recognise(self, file: LabelFile) -> bool: ...

    def read(
        self, files: list[LabelFile], tree: Tree, settings: LabelSettings
    ) -> Iterable[ClipLabels]: ...


# A file goes to the first format that recognises it.
FORMATS: dict[LabelFormat, Format] = {
    "csv": table,
    "matlab": matlab,
    "cvat": cvat,
    "voc": voc,
    "anti_uav": anti_uav,
    "label_studio": label_studio,
    "coco": coco,
    "yolo": yolo,
    "drone_vs_bird": drone_vs_bird,
    "mot": mot,
}
SUFFIXES = {".zip"}.union(*(module.SUFFIXES for module in FORMATS.values()))


def read_labels(
    paths: Iterable[Path], settings: LabelSettings, expected: Collection[Path] = ()
) -> list[ClipLabels]:
    """The labels in some files and zips. Files in no known format are passed over.

    Where `settings` names a format, the `expected` files are read as that, recognised or not.
    """
    formats = FORMATS if settings.format == "auto" else {settings.format: FORMATS[settings.format]}
    claimed: dict[LabelFormat, list[LabelFile]] = defaultdict(list)
    with Tree() as tree:
        for file in tree.add(paths).files.values():
            forced = settings.format != "auto" and file.path in expected
            for name, module in formats.items():
                if file.path.suffix.lower() in module.SUFFIXES and (
                    forced or module.recognise(file)
                ):
                    claimed[name].append(file)
                    break
        return [
            labels
            for name, files in claimed.items()
            for labels in formats[name].read(files, tree, settings)
        ]


def unrecognised(path: Path) -> DronesiftError:
    return DronesiftError(
        f"{path}: holds no labels in a known format ({', '.join(FORMATS)}). Export one of those, as "
        "UTF-8; or name the format (labels.format, --format) to be told what is wrong with it."
    )
