"""Image files, read as a clip: a numbered sequence, or one still."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from dronesift.common.errors import DronesiftError
from dronesift.video.depth import Stretch
from dronesift.video.frame import Frame
from dronesift.video.pixels import Pixels, RgbPixels

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp"}
ASSUMED_FPS = 30  # images carry no times, so their numbers are taken for frames at this rate
CUT_S = 10.0  # put between pictures that have nothing to do with each other
MAX_CHANGE = 12  # grey levels on average, between the thumbnails of two frames of one video
SAMPLED_PAIRS = 8
NUMBERED = re.compile(r"(.*?)[-_ .#]*(?:frame|img|image)?[-_ ]*(\d{1,18})", re.IGNORECASE)
# Roboflow names each copy of a source image after it, and a hash.
COPY_ENDING = re.compile(r"\.rf\.[0-9a-z]{8,}$", re.IGNORECASE)
HASH_ENDING = re.compile(r"(?=\d*[a-f])[0-9a-f]{12,}$", re.IGNORECASE)


def frame_name(stem: str) -> tuple[str, int] | None:
    """What comes before an image's frame number, and that number. A hash is not one."""
    numbered = NUMBERED.fullmatch(stem)
    if not numbered or COPY_ENDING.search(stem) or HASH_ENDING.search(stem):
        return None
    return numbered[1], int(numbered[2])


def natural_order(path: Path) -> tuple[list[str | int], str]:
    """2.png comes before 10.png."""
    parts = re.split(r"(\d+)", path.stem.lower())
    return [int(part) if position % 2 else part for position, part in enumerate(parts)], path.name


def sequences(images: Iterable[Path], whole: bool) -> tuple[dict[str, list[Path]], list[Path]]:
    """One folder's images: sequences by what their names start with, and the stills.

    With `whole`, numbers with gaps are stills: frames that were dealt out to train and test.
    """
    named: dict[str, list[Path]] = defaultdict(list)
    stills: list[Path] = []
    for image in sorted(images, key=natural_order):
        (named[name[0]] if (name := frame_name(image.stem)) else stills).append(image)
    films = {start: alike for start, alike in named.items() if _is_sequence(alike, whole)}
    return films, stills + [
        image for start in named.keys() - films.keys() for image in named[start]
    ]


def _is_sequence(images: list[Path], whole: bool) -> bool:
    """Numbers alone would not tell: photographs are numbered too."""
    steps = np.diff([name[1] for image in images if (name := frame_name(image.stem))])
    if not (len(steps) and steps.all()) or (whole and (steps == 1).mean() < 0.95):
        return False
    starts = np.unique(np.linspace(0, len(images) - 2, SAMPLED_PAIRS).astype(int))
    pairs = []
    for start in starts:
        stretch = Stretch()
        before, after = (_read(image, stretch, 0) for image in images[start : start + 2])
        if before and after:
            pairs.append((before, after))
    if len({pixels.luma.shape for pair in pairs for pixels in pair}) > 1:
        return False
    return 2 * sum(_is_cut(*pair) for pair in pairs) <= len(pairs)


def _is_cut(before: Pixels, after: Pixels) -> bool:
    small = (cv2.resize(p.luma, (32, 24), interpolation=cv2.INTER_AREA) for p in (before, after))
    return bool(cv2.absdiff(*small).mean() > MAX_CHANGE)


def _read(image: Path, stretch: Stretch, time_s: float) -> Pixels | None:
    encoded = np.fromfile(image, np.uint8)
    try:
        picture = cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH)
    except cv2.error:  # an empty file, or one of too many pixels
        return None
    if picture is None or picture.dtype not in (np.uint8, np.uint16):
        return None
    return RgbPixels(stretch.picture(picture, time_s) if picture.dtype == np.uint16 else picture)


class ImageSequence:
    """Has the interface of `Decoder`. No motion is made up between pictures that are far apart."""

    def __init__(self, images: Sequence[Path]) -> None:
        self.images = images
        self.damage: list[str] = []
        self.intact_frames = 0
        self.guessed_fps: float | None = ASSUMED_FPS if len(images) > 1 else None

    def __iter__(self) -> Iterator[Frame]:
        numbers = [(frame_name(image.stem) or ("", n))[1] for n, image in enumerate(self.images)]
        stretch, before, time_s = Stretch(), None, 0.0
        for index, image in enumerate(self.images):
            if index:
                time_s += min(max(numbers[index] - numbers[index - 1], 1) / ASSUMED_FPS, CUT_S)
            if not (pixels := _read(image, stretch, time_s)):
                self.damage.append(f"{image.name} is not a readable image")
                continue
            time_s += CUT_S * bool(before and _is_cut(before, pixels))
            self.intact_frames += not self.damage
            yield Frame(index, time_s, before := pixels)
        if len(self.damage) == len(self.images):
            raise DronesiftError(f"{self.images[0]}: not a readable image. Export it again.")
