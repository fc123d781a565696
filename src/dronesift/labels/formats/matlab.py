"""MATLAB `groundTruth`: a row a frame, a column a class, one-based `x y w h`."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from dronesift.common.errors import DronesiftError
from dronesift.labels.model import Box, ClipLabels, frame_range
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


def _rectangles(cell: Any) -> list[list[float]]:
    if cell.dtype.names:  # boxes with attributes are structs
        return [box for item in cell.ravel() for box in _rectangles(item["Position"])]
    if cell.dtype == bool or cell.shape[-1] != 4:  # nothing, or a scene, line or point label
        return []
    return list(np.asarray(cell, float).reshape(-1, 4).tolist())
