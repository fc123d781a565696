"""MATLAB `groundTruth`: a row a frame, a column a class, one-based `x y w h`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from dronesift.common.errors import DronesiftError
from dronesift.labels.model import NO_PLACE, Box, ClipLabels, around, frame_range, upright
from dronesift.labels.settings import LabelSettings
from dronesift.labels.source import LabelFile, Tree

SUFFIXES = {".mat"}


def recognise(file: LabelFile) -> bool:
    return file.head().startswith("MATLAB")


def read(files: list[LabelFile], tree: Tree, settings: LabelSettings) -> Iterator[ClipLabels]:
    for file in files:
        with file.at("groundTruth.LabelData"):
            rows = _ground_truth(file).properties["any"][0, 0]["LabelData"].ravel()
            classes = [name for name in rows.dtype.names if name != "Time"]
        labels = ClipLabels(file.path, checked=frame_range(0, len(rows)))
        for frame, row in enumerate(rows):
            with file.at(f"frame {frame}"):
                labels.boxes += [
                    Box(frame, name, x - 1, y - 1, w, h)
                    for name in classes
                    for x, y, w, h in _rectangles(row[name])
                ]
        yield labels


def _ground_truth(file: LabelFile) -> Any:
    from matio import load_from_mat  # brings SciPy and HDF5, which no other format needs

    with TemporaryDirectory() as folder:  # the reader wants a path, and ours may be in a zip
        (copy := Path(folder, "labels.mat")).write_bytes(file.content())
        try:
            variables = load_from_mat(copy)
        except Exception as error:  # a damaged file can fail anywhere in the reader
            raise DronesiftError(
                f"{file.path}: not a readable MAT-file ({error}). Export it again."
            ) from error
    for value in variables.values():
        if getattr(value, "classname", None) == "groundTruth":
            return value
    raise DronesiftError(
        f"{file.path}: holds no groundTruth object. Export one from Video Labeler."
    )


def _rectangles(cell: Any) -> list[Sequence[float]]:
    """Upright boxes. A point has no size, and a scene label no place either."""
    cell = np.asarray(cell)
    if cell.dtype.names:  # shapes with attributes are structs
        return [box for item in cell.ravel() for box in _rectangles(item["Position"])]
    if cell.dtype == object:  # polygons and lines, each a row a corner
        shapes = (np.asarray(shape, float).reshape(-1, 2) for shape in cell.ravel())
        return [around(corners.tolist()) for corners in shapes if len(corners)]
    if cell.dtype.kind in "bU" or cell.size == 1:  # a scene label, or the name of a file of masks
        return [NO_PLACE] * bool(cell.size and cell.ravel()[0])
    rows = cell.astype(float).reshape(-1, cell.shape[-1]).tolist() if cell.size else []
    return list(map(_upright, rows))


def _upright(row: list[float]) -> Sequence[float]:
    match row:
        case [x, y]:
            return x, y, 0, 0
        case [x, y, w, h, degrees]:  # about its centre
            return upright(x - w / 2, y - h / 2, w, h, degrees)
        case [x, y, w, h, x2, y2, w2, h2]:  # a cuboid's two faces
            return around([(x, y), (x + w, y + h), (x2, y2), (x2 + w2, y2 + h2)])
    return row if len(row) == 4 else NO_PLACE
