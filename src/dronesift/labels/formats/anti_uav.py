"""Anti-UAV: JSON lists with an entry a frame, `exist` and `gt_rect`."""

from collections.abc import Iterator

from dronesift.classes import TARGET
from dronesift.labels.model import NO_PLACE, Box, ClipLabels
from dronesift.labels.settings import LabelSettings
from dronesift.labels.source import LabelFile, Tree

SUFFIXES = {".json"}


def recognise(file: LabelFile) -> bool:
    return file.mentions("gt_rect")


def read(files: list[LabelFile], tree: Tree, settings: LabelSettings) -> Iterator[ClipLabels]:
    base = int(settings.pixel_base == 1)
    for file in files:
        export = file.json()
        with file.at("exist and gt_rect"):
            if len(export["exist"]) != len(export["gt_rect"]):
                raise ValueError(
                    f"they have {len(export['exist'])} and {len(export['gt_rect'])} entries"
                )
        labels = ClipLabels(file.path)
        for frame, (exists, rectangle) in enumerate(
            zip(export["exist"], export["gt_rect"], strict=True)
        ):
            with file.at(f"frame {frame}"):
                if not int(exists):
                    labels.checked.add(frame)
                else:
                    x, y, w, h = map(float, rectangle) if any(rectangle) else NO_PLACE
                    labels.boxes.append(Box(frame, TARGET, x - base, y - base, w, h, track=0))
        yield labels
