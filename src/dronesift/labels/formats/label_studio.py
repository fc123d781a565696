"""Label Studio JSON, in percent. A video's keyframes count from 1, at the project's frame rate."""

import cmath
import math
import re
from collections.abc import Iterator
from itertools import chain, zip_longest
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote

from dronesift.classes import TARGET
from dronesift.labels.model import NO_PLACE, Box, ClipLabels, around, frame_range
from dronesift.labels.pictures import Picture, Pictures
from dronesift.labels.settings import LabelSettings
from dronesift.labels.source import LabelFile, Tree
from dronesift.video.images import IMAGE_SUFFIXES

SUFFIXES = {".json"}

Region = dict[str, Any]


def recognise(file: LabelFile) -> bool:
    words = "framesCount", "videorectangle", "was_cancelled", "rectanglelabels", "annotation_id"
    return any(map(file.mentions, words))


def read(
    files: list[LabelFile], tree: Tree, settings: LabelSettings
) -> Iterator[ClipLabels | Pictures]:
    for file in files:
        export, pictures = file.json(), []
        for position, task in enumerate(export if isinstance(export, list) else [export], 1):
            with file.at(f"task {position}"):
                if (regions := _regions(task)) is None:
                    continue
                name = _file_name(task)
                if name and PurePosixPath(name).suffix.lower() in IMAGE_SUFFIXES:
                    pictures.append(Picture(name, None, list(map(_in_an_image, regions))))
                    continue
                labels = _video(ClipLabels(file.path, name, relative=True), regions)
            yield labels
        if pictures:
            yield Pictures(file.path, pictures, relative=True)


def _regions(task: dict[str, Any]) -> list[Region] | None:
    """All that is marked in a task, or None where nobody has labelled it."""
    if "annotations" in task:
        done = [item for item in task["annotations"] if not item.get("was_cancelled")]
        done = [item for item in done if item.get("ground_truth")] or done
        if len(done) > 1:
            raise ValueError(
                f"it has {len(done)} annotations; keep one, or mark one as ground truth"
            )
        return _regions(done[0]) if done else None
    if "result" in task:
        regions = [item | item["value"] for item in task["result"] if "value" in item]
        # An answer to a question, alone, does not say that there was nothing to box.
        return [r for r in regions if _is_mark(r)] or (None if regions else [])
    # The JSON-MIN layout, where a task with nothing in it looks like one that was never opened.
    lists = [value for value in task.values() if isinstance(value, list)]
    return [item for item in chain(*lists) if isinstance(item, dict) and _is_mark(item)] or None


def _is_mark(region: Region) -> bool:
    return bool(region.keys() & {"sequence", "ranges", "x", "points", "rle", "start"})


def _label(region: Region) -> str:
    names = (value for key, value in region.items() if key.endswith("labels") and value)
    return str(next(names, [TARGET])[0])


def _file_name(task: dict[str, Any]) -> str | None:
    data = (
        task.get("task", task).get("data", task) if isinstance(task.get("task", {}), dict) else task
    )
    urls = (data.get(key) for key in ("video", "video_url", "image", "img", "image_url"))
    if not (url := next(filter(None, urls), task.get("file_upload"))):
        return None
    path = unquote(url.split("?d=")[-1].split("?")[0])
    return re.sub(r"(^|.*upload/\d+/)[0-9a-f]{8}-", "", path)  # an upload's random prefix


def _in_an_image(region: Region) -> Box:
    if "points" in region:
        box = around(region["points"])
    elif "radiusX" in region or "keypointlabels" in region or "height" not in region:
        rx, ry = region.get("radiusX", 0), region.get("radiusY", 0)
        box = (region["x"] - rx, region["y"] - ry, 2 * rx, 2 * ry) if "x" in region else NO_PLACE
    else:  # it is turned about its top left corner, in pixels that are not square percents
        x, y, w, h = (region[name] for name in ("x", "y", "width", "height"))
        turn = cmath.rect(1, math.radians(region.get("rotation") or 0))
        aspect = region["original_width"] / region["original_height"] if turn != 1 else 1
        corners = (complex(a * aspect, b) * turn for a in (0, w) for b in (0, h))
        box = around((x + corner.real / aspect, y + corner.imag) for corner in corners)
    return Box(0, _label(region), box[0] / 100, box[1] / 100, box[2] / 100, box[3] / 100)


def _video(labels: ClipLabels, regions: list[Region]) -> ClipLabels:
    tracks = [region for region in regions if "sequence" in region]
    keys = [key for region in tracks for key in region["sequence"]]
    if timed := [key for key in keys if key.get("time")]:
        last = max(timed, key=lambda key: key["frame"])
        labels.rate = last["frame"] / last["time"]
    count = max((int(region.get("framesCount", 0)) for region in tracks), default=0)
    if tracks or not regions:  # a timeline alone says nothing of the frames outside it
        labels.checked, labels.all_checked = frame_range(0, count), not count
    for number, region in enumerate(regions):
        if "sequence" in region:
            labels.boxes += _track(region, number, count)
        for span in region.get("ranges", ()):
            frames = sorted(frame_range(int(span["start"]) - 1, int(span["end"])))
            labels.boxes += [
                Box(frame, _label(region), *NO_PLACE, track=number) for frame in frames
            ]
    return labels


def _track(region: dict[str, Any], track: int, count: int) -> Iterator[Box]:
    label = _label(region)
    keys = sorted(region["sequence"], key=lambda key: key["frame"])
    for key, after in zip_longest(keys, keys[1:]):
        start = int(key["frame"])
        # A disabled keyframe is itself a box. An enabled last one holds to the end.
        stop = (
            (int(after["frame"]) if after else max(count, start) + 1)
            if key.get("enabled", True)
            else start + 1
        )
        for frame in sorted(frame_range(start, stop)):
            share = (frame - start) / (stop - start)
            x, y, w, h = (
                (key[name] + share * ((after or key)[name] - key[name])) / 100
                for name in ("x", "y", "width", "height")
            )
            if degrees := key.get("rotation"):
                raise ValueError(
                    f"the box at frame {start} is turned by {degrees:g} degrees; set it upright"
                )
            yield Box(frame - 1, label, x, y, w, h, track=track)
