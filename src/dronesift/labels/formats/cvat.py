"""CVAT XML 1.1, for video (tracks) and for images, of a job, a task or a project."""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple
from xml.etree.ElementTree import Element

from dronesift.boxes import NO_TRACK
from dronesift.labels.model import NO_PLACE, Box, ClipLabels, around, frame_range, upright
from dronesift.labels.pictures import Picture, Pictures
from dronesift.labels.settings import LabelSettings
from dronesift.labels.source import LabelFile, Tree

SUFFIXES = {".xml"}
SHAPES = {"box", "polygon", "polyline", "points", "ellipse", "mask", "cuboid", "skeleton", "tag"}
CHECKED_FRAMES = "checked_frames"  # ours, in an export where the rest are not known to be empty


class Shape(NamedTuple):
    frame: int
    label: str
    outside: bool
    x: float
    y: float
    w: float
    h: float
    ignore: bool


def recognise(file: LabelFile) -> bool:
    return bool(re.search(r"<annotations[\s>]", file.head()))


def read(
    files: list[LabelFile], tree: Tree, settings: LabelSettings
) -> Iterator[ClipLabels | Pictures]:
    for file in files:
        root, shapes = _parsed(file)
        tasks = (
            root.findall("meta/project/tasks/task")
            or root.findall("meta/task")
            or root.findall("meta/job")
        )
        offsets: Counter[str | None] = Counter()
        for task in tasks or [Element("task")]:
            name = task.findtext("source") or root.findtext("meta/source") or task.findtext("name")
            items = [item for item in root if item.tag in ("track", "image", "tag")]
            if len(tasks) > 1:
                items = [item for item in items if item.get("task_id") == task.findtext("id")]
            with file.at("<meta>"):
                step = int((task.findtext("frame_filter") or "step=1").removeprefix("step="))
                # A project numbers frames straight through the tasks of each subset.
                offset = offsets[task.findtext("subset")]
                length = int(task.findtext("start_frame") or 0) + step * int(
                    task.findtext("size") or 0
                )
                offsets[task.findtext("subset")] += length
            if root.find("image") is not None:
                pictures = [_picture(file, image, shapes[image]) for image in items]
                numbers = [re.fullmatch(r"frame_(\d+)", picture.path.name) for picture in pictures]
                runs_on = all(number and int(number[1]) >= offset for number in numbers)
                yield Pictures(file.path, pictures, name, first_frame=offset * runs_on)
                continue
            with file.at("<meta>"):
                start, stop = int(_field(task, "start_frame")), int(_field(task, "stop_frame"))
                labels = ClipLabels(file.path, name, checked=frame_range(start, stop + 1, step))
                if (listed := task.findtext(CHECKED_FRAMES)) is not None:
                    labels.checked = set(map(int, listed.split()))
                for size in task.findall("original_size") or root.findall("meta/original_size"):
                    labels.size = int(_field(size, "width")), int(_field(size, "height"))
            for item in items:
                with file.at(f"{item.tag} {item.get('id')}"):
                    _add_track(labels, item, shapes.pop(item), offset, step)
            yield labels


def _parsed(file: LabelFile) -> tuple[Element, dict[Element, list[Shape]]]:
    """The tree without its shapes, which are many, and those by the element that held them."""
    shapes: dict[Element, list[Shape]] = {}
    read: dict[Element, Shape] = {}
    for element in file.elements():
        if element.tag in SHAPES and ("frame" in element.attrib or "label" in element.attrib):
            with file.at(f"<{element.tag}> of frame {element.get('frame', '')}"):
                read[element] = _shape(element)
            if element.tag != "tag":
                element.clear()
        elif element.tag in ("track", "image"):
            inner = [shape for child in element for shape in shapes.pop(child, ())]  # a skeleton's
            shapes[element] = [read.pop(child) for child in element if child in read] + inner
            del element[:]
    return element, shapes | {tag: [shape] for tag, shape in read.items()}


def _field(element: Element, name: str) -> str:
    if not (text := element.findtext(name)):
        raise KeyError(name)
    return text


def _add_track(
    labels: ClipLabels, track: Element, shapes: list[Shape], offset: int, step: int
) -> None:
    label, number = track.attrib["label"], int(track.get("id", NO_TRACK))
    shapes.sort(key=lambda shape: shape.frame)
    labels.boxes += [
        Box(shape.frame - offset, label, *shape[3:], number)
        for shape in shapes
        if not shape.outside
    ]
    for shape, later in pairwise(shapes):
        if not shape.outside and later.frame > shape.frame + step:
            # CVAT writes out every frame of a live track. Any that it skips were deleted.
            labels.checked -= frame_range(shape.frame + step - offset, later.frame - offset, step)


def _picture(file: LabelFile, image: Element, shapes: list[Shape]) -> Picture:
    with file.at(f"image {image.get('name')}"):
        boxes = [Box(0, shape.label, *shape[3:]) for shape in shapes if not shape.outside]
        shapes.clear()
        size = int(image.attrib["width"]), int(image.attrib["height"])
        return Picture(image.attrib["name"], size, boxes)


def _shape(shape: Element) -> Shape:
    """With the box round it, if it has an area."""

    def numbers(*names: str) -> list[float]:
        return [float(shape.attrib[name]) for name in names]

    box: tuple[float, ...] = NO_PLACE
    if shape.tag == "box":
        left, top, right, bottom = numbers("xtl", "ytl", "xbr", "ybr")
        box = left, top, right - left, bottom - top
    elif shape.tag == "ellipse":
        cx, cy, rx, ry = numbers("cx", "cy", "rx", "ry")
        box = cx - rx, cy - ry, 2 * rx, 2 * ry
    elif shape.tag == "mask":
        box = tuple(numbers("left", "top", "width", "height"))
    elif shape.tag == "cuboid":
        corners = [name[1:] for name in shape.attrib if re.fullmatch(r"x[tb][lr][12]", name)]
        box = around(numbers(f"x{corner}", f"y{corner}") for corner in corners)
    elif "points" in shape.attrib:
        points = [list(map(float, point.split(","))) for point in shape.attrib["points"].split(";")]
        box = around(points if shape.tag == "polygon" else points[:1])
    ignore = any(
        attribute.get("name", "").lower() in ("ignore", "ignored")
        and (attribute.text or "").lower() == "true"
        for attribute in shape
    )
    x, y, w, h = box
    x, y, w, h = upright(x, y, w, h, float(shape.get("rotation", 0)))
    label, outside = sys.intern(shape.get("label", "")), shape.get("outside") == "1"
    return Shape(int(shape.get("frame", 0)), label, outside, x, y, w, h, ignore)
