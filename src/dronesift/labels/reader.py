"""Recognise label files by their content, and read them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from dronesift.common.errors import DronesiftError, collecting
from dronesift.labels.formats import (
    anti_uav,
    box_per_line,
    coco,
    cvat,
    drone_vs_bird,
    label_studio,
    labelme,
    matlab,
    mot,
    table,
    voc,
    yolo,
)
from dronesift.labels.model import NOT_LABELLED, ClipLabels
from dronesift.labels.pictures import Pictures, as_frames
from dronesift.labels.settings import LabelFormat, LabelSettings
from dronesift.labels.source import LabelFile, Tree


class Format(Protocol):
    SUFFIXES: set[str]

    def recognise(self, file: LabelFile) -> bool: ...

    def read(
        self, files: list[LabelFile], tree: Tree, settings: LabelSettings
    ) -> Iterable[ClipLabels | Pictures]: ...


# A file goes to the first format that recognises it.
FORMATS: dict[LabelFormat, Format] = {
    "csv": table,
    "matlab": matlab,
    "cvat": cvat,
    "voc": voc,
    "anti_uav": anti_uav,
    "label_studio": label_studio,
    "labelme": labelme,
    "coco": coco,
    "yolo": yolo,
    "drone_vs_bird": drone_vs_bird,
    "mot": mot,
    "box_per_line": box_per_line,
}
A_FILE_A_FRAME = {"voc", "yolo", "labelme"}  # read all together; the others, a file at a time
# These write out every frame, looked at or not. Only a mark somewhere shows that anyone has.
LIST_EVERY_FRAME = {"cvat", "coco", "matlab", "mot", "voc", "yolo"}
SUFFIXES = {".zip"}.union(*(module.SUFFIXES for module in FORMATS.values()))


def read_labels(
    paths: Iterable[Path],
    settings: LabelSettings,
    expected: Collection[Path] = (),
    take_images: Callable[[Pictures], list[ClipLabels]] = lambda _: [],
) -> tuple[list[ClipLabels], list[DronesiftError]]:
    """The labels in some files and zips, and what was wrong with those that gave none.

    Files in no known format are passed over. Where `settings` names a format, the `expected`
    files are read as that, recognised or not. `take_images` pairs pictures with image files.
    """
    formats = FORMATS if settings.format == "auto" else {settings.format: FORMATS[settings.format]}
    exports: dict[tuple[LabelFormat, Path | None], list[LabelFile]] = defaultdict(list)
    found: list[ClipLabels] = []
    errors: list[DronesiftError] = []
    with Tree() as tree:
        for path in paths:
            with collecting(errors):
                for file in tree.add(path):
                    file = replace(file, expected=file.path in expected)
                    forced = settings.format != "auto" and file.expected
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
                for export in _read(name, files, tree, settings):
                    if isinstance(export, Pictures):
                        found += [*take_images(export), *as_frames(export)]
                    else:
                        found.append(export)
    return found, errors


def _read(
    name: LabelFormat, files: list[LabelFile], tree: Tree, settings: LabelSettings
) -> Iterator[ClipLabels | Pictures]:
    try:
        exports = list(FORMATS[name].read(files, tree, settings))
    except MemoryError as error:
        raise DronesiftError(
            f"{files[0].path}: too large for the memory. Export less at a time."
        ) from error
    for export in exports:
        marked = export.pictures if isinstance(export, Pictures) else [export]
        if name in LIST_EVERY_FRAME and not any(each.boxes for each in marked):
            export = ClipLabels(export.source, export.clip, notes=[NOT_LABELLED])
        yield export


def unrecognised(path: Path) -> DronesiftError:
    return DronesiftError(
        f"{path}: holds no labels in a known format ({', '.join(FORMATS)}). Export one of those, "
        "as UTF-8; or name the format (labels.format, --format) to be told what is wrong with it."
    )
