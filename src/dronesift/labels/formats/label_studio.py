"""Label Studio video JSON: keyframes in percent, counted from 1 at the project's frame rate."""

import re
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any
from urllib.parse import unquote

from dronesift.classes import TARGET
from dronesift.labels.model import Box, ClipLabels, frame_range
from dronesift.labels.settings import LabelSettings
from dronesift.labels.source import LabelFile, Tree

SUFFIXES = {".json"}


def recognise(file: LabelFile) -> bool:
    content = file.content()
    return any(
        word in content for word in (b'"framesCount"', b'"videorectangle"', b'"was_cancelled"')
    )


def read(files: list[LabelFile], tree: Tree, settings: LabelSettings) -> Iterator[ClipLabels]:
    for file in files:
        export = file.json()
        for position, task in enumerate(export if isinstance(export, list) else [export], 1):
            with file.at(f"task {position}"):
                if (regions := _regions(task)) is None:
                    continue
                labels = ClipLabels(file.path, _video_name(task), relative=True)
                keys = [key for region in regions for key in region["sequence"]]
                if timed := [key for key in keys if key.get("time")]:
                    last = max(timed, key=lambda key: key["frame"])
                    labels.rate = last["frame"] / last["time"]
                count = max((int(region.get("framesCount", 0)) for region in regions), default=0)
                labels.checked, labels.all_checked = frame_range(0, count), not count
                for track, region in enumerate(regions):
                    labels.boxes += _track(region, track, count)
            yield labels


def _regions(task: dict[str, Any]) -> list[dict[str, Any]] | None:
    """The tracks of a task, or None where nobody has labelled it."""
    if "annotations" in task:
        done = [item for item in task["annotations"] if not item.get("was_cancelled")]
        done = [item for item in done if item.get("ground_truth")] or done
        if len(done) > 1:
            raise ValueError(
                f"it has {len(done)} annotations; keep one, or mark one as ground truth"
            )
        return _regions(done[0]) if done else None
    if "result" in task:
        return [item["value"] for item in task["result"] if item["type"] == "videorectangle"]
    lists = [value for value in task.values() if isinstance(value, list)]  # the JSON-MIN layout
    return [
        item for items in lists for item in items if isinstance(item, dict) and "sequence" in item
    ]


def _video_name(task: dict[str, Any]) -> str | None:
    data = task.get("data", task)
    url = data.get("video") or data.get("video_url") or task.get("file_upload")
    if not url:
        return None
    path = unquote(url.split("?d=")[-1].split("?")[0])
    return re.sub(r"(^|.*upload/\d+/)[0-9a-f]{8}-", "", path)  # an upload's random prefix


def _track(region: dict[str, Any], track: int, count: int) -> Iterator[Box]:
    label = (region.get("labels") or [TARGET])[0]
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
