"""Pictures for `dvc plots`. Frames are evenly spaced, not picked for how well a model did."""

from collections.abc import Iterator, Mapping

import cv2
import numpy as np
import pandas as pd

from dronesift.boxes import Array
from dronesift.classes import TARGET
from dronesift.dataset.shards import Shard
from dronesift.flow.lucas_kanade import flow_to_hsv, grey, quantised_flow
from dronesift.flow.settings import FlowSettings
from dronesift.report.drawing import panel, sheet


def detections(
    frames: Mapping[str, Shard], labels: pd.DataFrame, found: pd.DataFrame, timeline: pd.DataFrame
) -> Array:
    searched = timeline[timeline["scored"]]
    opened = searched.set_index(["clip", "frame"]).get("open")
    panels = []
    for clip, frame, rows in _examples(labels.merge(searched[["clip", "frame"]]), 12):
        skipped = opened is not None and not opened[clip, frame]
        here = found[(found["clip"] == clip) & (found["frame"] == frame)]
        caption = f"{clip}, frame {frame}" + (", skipped by the gate" if skipped else "")
        panels.append(
            panel(frames[clip].read([frame])[0], rows, caption, None if skipped else here)
        )
    return sheet(panels)


def flows(frames: Mapping[str, Shard], labels: pd.DataFrame, settings: FlowSettings) -> Array:
    panels = []
    for clip, frame, rows in _examples(labels, 6):
        stored = frames[clip].stored
        before, after = frames[clip].read([stored[stored < frame].max(initial=stored[0]), frame])
        flow = quantised_flow(grey(before), grey(after), settings)
        hsv = np.ascontiguousarray(flow_to_hsv(flow).transpose(1, 2, 0))
        colours = cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB_FULL).transpose(2, 0, 1)
        panels.append(panel(after, rows, f"{clip}, frame {frame}"))
        panels.append(panel(colours, rows, "flow: hue is direction, brightness is speed"))
    return sheet(panels, columns=2)


def _examples(labels: pd.DataFrame, count: int) -> Iterator[tuple[str, int, pd.DataFrame]]:
    drones = labels[labels["label"] == TARGET]
    frames = (drones if len(drones) else labels)[["clip", "frame"]].drop_duplicates()
    middles = np.unique(((np.arange(count) + 0.5) / count * len(frames)).astype(int))
    for clip, frame in frames.iloc[middles].itertuples(index=False):
        yield clip, frame, labels[(labels["clip"] == clip) & (labels["frame"] == frame)]
