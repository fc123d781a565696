"""CVAT XML 1.1, for video (tracks) and for images, of a job, a task or a project."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from xml.etree.ElementTree import Element

from dronesift.boxes import NO_TRACK
from dronesift.labels.model import Box, ClipLabels, frame_range, upright
from dronesift.labels.pictures import Picture, group_pictures
from dronesift.labels.settings import LabelSettings
from dronesift.labels.source import LabelFile, Tree

SUFFIXES = {".xml"}


def recognise(file: LabelFile) -> bool:
    return bool(re.search(r"<annotations[\s>]", file.head()))


def read(files: list[LabelFile], tree: Tree, settings: LabelSettings) -> Iterator[ClipLabels]:
    for file in files:
        root = file.xml()
        tasks = (
            root.findall("meta/project/tasks/task")
            or root.findall("meta/task")
            or root.findall("meta/job")
        )
        offsets: Counter[str | None] = Counter()
        for task in tasks or [Element("task")]:
            name = task.findtext("source") or root.findtext("meta/source") or task.findtext("name")
            items = [item for item in root if item.tag in ("track", "image")]
            if len(tasks) > 1:
                items = [item for item in items if item.get("task_id") == task.findtext("id")]
            if root.find("image") is not None:
                for labels in group_pictures(file.path, (_picture(file, image) for image in items)):
                    labels.clip = labels.clip or name
                    yield labels
                continue
            with file.at("<meta>"):
                start, stop = int(_field(task, "start_frame")), int(_field(task, "stop_frame"))
                step = int((task.findtext("frame_filter") or "step=1").removeprefix("step="))
                labels = ClipLabels(file.path, name, checked=frame_range(start, stop + 1, step))
                for size in task.findall("original_size") or root.findall("meta/original_size"):
                    labels.size = int(_field(size, "width")), int(_field(size, "height"))
                # A project numbers frames straight through the tasks of each subset.
                offset = offsets[task.findtext("subset")]
                offsets[task.findtext("subset")] += start + step * int(task.findtext("size") or 0)
            for track in items:
                with file.at(f"track {track.get('id')}"):
                    _add_track(labels, track, offset, step)
            yield labels


def _field(element: Element, name: str) -> str:
    if not (text := element.findtext(name)):
        raise KeyError(name)
    return text


def _add_track(labels: ClipLabels, track: Element, offset: int, step: int) -> None:
    shapes = sorted(
        (
            (int(shape.attrib["frame"]) - offset, shape)
            for shape in track
            if shape.tag != "attribute"
        ),
        key=lambda pair: pair[0],
    )
    for frame, shape in shapes:
        if box := _box(shape, frame, track.attrib["label"], int(track.get("id", NO_TRACK))):
            labels.boxes.append(box)
    for (frame, shape), (later, _) in pairwise(shapes):
        if shape.tag == "box" and shape.get("outside") != "1":
            # CVAT writes out every frame of a live track. Any that it skips were deleted.
            labels.checked -= frame_range(frame + step, later, step)


def _picture(file: LabelFile, image: Element) -> Picture:
    with file.at(f"image {image.get('name')}"):
        boxes = [
            box for shape in image if (box := _box(shape, 0, shape.get("label", ""), NO_TRACK))
        ]
        return Picture(
            image.attrib["name"], (int(image.attrib["width"]), int(image.attrib["height"])), boxes
        )


def _box(shape: Element, frame: int, label: str, track: int) -> Box | None:
    """The box round a shape that has an area. Points and lines have none."""

    def numbers(*names: str) -> list[float]:
        return [float(shape.attrib[name]) for name in names]

    if shape.get("outside") == "1":
        return None
    if shape.tag == "box":
        left, top, right, bottom = numbers("xtl", "ytl", "xbr", "ybr")
    elif shape.tag == "polygon":
        points = [float(value) for value in re.split("[,;]", shape.attrib["points"])]
        xs, ys = points[::2], points[1::2]
        left, top, right, bottom = min(xs), min(ys), max(xs), max(ys)
    elif shape.tag == "ellipse":
        cx, cy, rx, ry = numbers("cx", "cy", "rx", "ry")
        left, top, right, bottom = cx - rx, cy - ry, cx + rx, cy + ry
    elif shape.tag == "mask":
        left, top, width, height = numbers("left", "top", "width", "height")
        right, bottom = left + width, top + height
    else:
        return None
    ignore = any(
        attribute.get("name", "").lower() in ("ignore", "ignored")
        and (attribute.text or "").lower() == "true"
        for attribute in shape.findall("attribute")
    )
    box = upright(left, top, right - left, bottom - top, float(shape.get("rotation", 0)))
    return Box(frame, label, *box, ignore, track)
