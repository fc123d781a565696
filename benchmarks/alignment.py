"""How often does the alignment audit find a fault that was put in, and how often one that was not?

Usage: python benchmarks/alignment.py DATASET...
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from dronesift.boxes import XYWH, Array, areas
from dronesift.common.parallel import map_clips
from dronesift.dataset.alignment import MotionPeaks, find_misalignment
from dronesift.dataset.discovery import find_clips
from dronesift.dataset.pairing import label_files, pair_labels
from dronesift.labels.model import ClipLabels
from dronesift.labels.placement import place
from dronesift.labels.settings import LabelSettings
from dronesift.video.reader import ClipReader, read_info

SHIFTS = (3, 5, 10)
MOVING_PX = 1.0  # a target is moving when its box covers this much a frame, at the median


def speed(boxes: pd.DataFrame) -> float:
    """Over five frames, so that a label's jitter is not motion."""
    centres = (boxes[["x", "y"]] + boxes[["w", "h"]].to_numpy() / 2).groupby(boxes["frame"]).first()
    steps = centres.reindex(range(boxes["frame"].max() + 1)).diff(5).dropna().to_numpy()
    return float(np.median(np.hypot(*steps.T)) / 5)


def trials(peaks: Array, boxes: pd.DataFrame, fps: float) -> dict[str, list[bool]]:
    """A fault counts as found only when it is named rightly: a shift to within one frame."""
    frames, places = boxes["frame"].to_numpy(), boxes[XYWH].to_numpy()
    results = {"unmodified, flagged": [find_misalignment(peaks, frames, places, fps) is not None]}
    if speed(boxes) < MOVING_PX:
        return results
    for size in SHIFTS:
        results[name := f"shift of {size}, found"] = []
        for shift in (size, -size):
            kept = (frames - shift >= 0) & (frames - shift < len(peaks))
            found = find_misalignment(peaks, frames[kept] - shift, places[kept], fps)
            results[name].append(found is not None and abs(found.shift - shift) <= 1)
    slow = np.round(frames * 24 / fps).astype(int)
    kept = np.round(slow * fps / 24) == frames
    found = find_misalignment(peaks, slow[kept], places[kept], fps)
    return results | {"24 for 30 fps, found": [found is not None and found.label_fps == 24]}


def try_clip(job: tuple[Path, ClipLabels]) -> dict[str, list[bool]]:
    video, labels = job
    info = read_info(video)
    boxes = place(labels, info, LabelSettings()).table.dropna(subset="label")
    peaks = MotionPeaks(float(np.median(np.sqrt(areas(boxes[XYWH].to_numpy())))))
    for frame in ClipReader(video):
        peaks.push(frame.pixels.luma)
    return trials(peaks.positions(), boxes, info.fps or 1)


def main() -> None:
    jobs = []
    for root in map(Path, sys.argv[1:]):
        clips = find_clips(root)
        paired = pair_labels(root, label_files(root), clips, LabelSettings())
        jobs += [(clip.path, paired.labels[clip.name][0]) for clip in clips]
    totals: dict[str, list[bool]] = defaultdict(list)
    for results in map_clips(try_clip, jobs, "auditing"):
        for name, outcomes in results.items():
            totals[name] += outcomes
    for name, outcomes in totals.items():
        print(f"{name}: {sum(outcomes)} of {len(outcomes)} ({np.mean(outcomes):.1%})")


if __name__ == "__main__":
    main()
