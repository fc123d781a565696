"""A folder of numbered images, read as a clip."""

import re
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from dronesift.common.errors import DronesiftError
from dronesift.video.frame import Frame
from dronesift.video.pixels import RgbPixels

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp"}
ASSUMED_FPS = 30  # images carry no times


def numbered_images(folder: Path) -> list[Path]:
    """The folder's own numbered images in natural order: 2.png comes before 10.png."""
    images = [
        path
        for path in folder.iterdir()
        if path.suffix.lower() in IMAGE_SUFFIXES
        and re.search(r"\d", path.stem)
        and not path.name.startswith(".")
    ]
    return sorted(images, key=natural_order)


def natural_order(path: Path) -> tuple[list[str | int], str]:
    parts = re.split(r"(\d+)", path.stem.lower())
    return [int(part) if position % 2 else part for position, part in enumerate(parts)], path.name


class ImageFolder:
    """Has the interface of `Decoder`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.images = numbered_images(path)
        self.damage: list[str] = []
        self.intact_frames = 0

    def __iter__(self) -> Iterator[Frame]:
        for index, image in enumerate(self.images):
            encoded = np.fromfile(image, np.uint8)
            pixels = cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB) if encoded.size else None
            if pixels is None:
                self.damage.append(f"{image.name} is not a readable image")
                continue
            self.intact_frames += not self.damage
            yield Frame(index, index / ASSUMED_FPS, RgbPixels(pixels))
        if len(self.damage) == len(self.images):
            raise DronesiftError(f"{self.path}: holds no readable image. Export the frames again.")
