"""Boxes on pictures, and pictures on sheets."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from dronesift.boxes import XYWH, Array
from dronesift.common.files import write_bytes

Colour = tuple[int, int, int]

LABELLED: Colour = (60, 230, 60)
FOUND: Colour = (255, 60, 200)
IGNORED: Colour = (160, 160, 160)
WHITE: Colour = (255, 255, 255)
SIDE = 200  # a panel is the whole frame at this height, beside a square zoom
CAPTION = 18
MIN_ZOOM_PX = 64


def panel(
    rgb: Array,
    labels: pd.DataFrame,
    caption: str,
    found: pd.DataFrame | None = None,
    focus: Sequence[float] | None = None,
) -> Array:
    """A frame (3, h, w) with its label rows, and a zoom on the first or on the box `focus`."""
    picture = np.ascontiguousarray(rgb.transpose(1, 2, 0))
    height, width = picture.shape[:2]
    marks = [
        (
            np.array([row[name] for name in XYWH]),
            IGNORED if row["ignore"] else LABELLED,
            row["label"],
        )
        for row in labels.dropna(subset="label").to_dict("records")
    ]
    for row in [] if found is None else found.to_dict("records"):
        marks.append(
            (np.array([row[name] for name in XYWH]), FOUND, f"{row['label']} {row['score']:.2f}")
        )

    zoomed = np.array(focus or (marks[0][0] if marks else [width / 2, height / 2, 0, 0]))
    side = int(min(max(2.5 * zoomed[2:].max(), MIN_ZOOM_PX), width, height))
    left, top = np.clip(
        zoomed[:2] + (zoomed[2:] - side) / 2, 0, (width - side, height - side)
    ).astype(int)
    zoom = cv2.resize(
        picture[top : top + side, left : left + side], (SIDE, SIDE), interpolation=cv2.INTER_NEAREST
    )
    scale = min(SIDE / height, 1.6 * SIDE / width)
    whole = cv2.resize(
        picture,
        (max(int(width * scale), 1), max(int(height * scale), 1)),
        interpolation=cv2.INTER_AREA,
    )
    lines = 0
    for box, colour, text in marks:
        outline(whole, box * scale, colour)
        near = (box - (left, top, 0, 0)) * SIDE / side
        outline(zoom, near, colour)
        if (near[:2] < SIDE).all() and (near[:2] + near[2:] > 0).all():
            lines += 1  # a list in the corner, since boxes lie on top of each other
            write_on(zoom, text, 3, 14 * lines, colour)

    canvas = np.zeros((CAPTION + SIDE, int(2.6 * SIDE) + 6, 3), np.uint8)
    canvas[CAPTION : CAPTION + whole.shape[0], : whole.shape[1]] = whole
    canvas[CAPTION:, whole.shape[1] + 2 : whole.shape[1] + 2 + SIDE] = zoom
    write_on(canvas, caption, 2, CAPTION - 5, WHITE)
    return canvas


def sheet(panels: Sequence[Array], columns: int = 3) -> Array:
    blank = np.zeros_like(panels[0])
    padded = [*panels, *[blank] * (-len(panels) % columns)]
    return np.vstack(
        [np.hstack(padded[start : start + columns]) for start in range(0, len(padded), columns)]
    )


def write_picture(path: Path, rgb: Array, quality: int = 95) -> None:
    write_bytes(path, encoded(rgb, path.suffix, quality))


def encoded(rgb: Array, suffix: str = ".jpg", quality: int = 95) -> bytes:
    options = [cv2.IMWRITE_JPEG_QUALITY, quality] if suffix.lower() in (".jpg", ".jpeg") else []
    return cv2.imencode(suffix, cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), options)[1].tobytes()


def outline(picture: Array, box: Array, colour: Colour) -> None:
    x, y, w, h = box.tolist()
    cv2.rectangle(picture, (round(x) - 1, round(y) - 1), (round(x + w), round(y + h)), colour)


def write_on(picture: Array, text: str, x: int, y: int, colour: Colour) -> None:
    font = cv2.FONT_HERSHEY_SIMPLEX, 0.42
    (width, height), _ = cv2.getTextSize(text, *font, 1)
    cv2.rectangle(picture, (x - 2, y - height), (x + width + 2, y + 3), (0, 0, 0), cv2.FILLED)
    cv2.putText(picture, text, (x, y), *font, colour, 1, cv2.LINE_AA)
