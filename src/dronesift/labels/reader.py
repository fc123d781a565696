"""Recognise label files by their content, and read them."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Protocol

from dronesift.common.errors import DronesiftError, collecting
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
from dronesift.labels.settings import LabelFormat, LabelSettings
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
A_FILE_A_FRAME = {"voc", "yolo"}  # read all together; the others, a file at a time
SUFFIXES = {".zip"}.union(*(module.SUFFIXES for module in FORMATS.values()))


def read_labels(
    paths: Iterable[Path], settings: LabelSettings, expected: Collection[Path] = ()
) -> tuple[list[ClipLabels], list[DronesiftError]]:
    """The labels in some files and zips, and what was wrong with those that gave none.

    Files in no known format are passed over. Where `settings` names a format, the `expected`
    files are read as that, recognised or not.
    """
    formats = FORMATS if settings.format == "auto" else {settings.format: FORMATS[settings.format]}
    exports: dict[tuple[LabelFormat, Path | None], list[LabelFile]] = defaultdict(list)
    found: list[ClipLabels] = []
    errors: list[DronesiftError] = []
    with Tree() as tree:
        for path in paths:
            with collecting(errors):
                for file in tree.add(path):
                    forced = settings.format != "auto" and file.path in expected
                    for name, module in formats.items():
                        if file.path.suffix.lower() in module.SUFFIXES and (
                            forced or module.recognise(file)
                        ):
                            exports[name, None if name in A_FILE_A_FRAME else file.path].append(
                                file
                            )
                            break
        for (name, _), files in exports.items():
            with collecting(errors):
                found += list(formats[name].read(files, tree, settings))
    return found, errors


def unrecognised(path: Path) -> DronesiftError:
    return DronesiftError(
        f"{path}: holds no labels in a known format ({', '.join(FORMATS)}). Export one of those, "
        "as UTF-8; or name the format (labels.format, --format) to be told what is wrong with it."
    )
