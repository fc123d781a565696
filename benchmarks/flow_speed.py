"""The first paper's path on a CPU, at 1080p: Lucas-Kanade against one made of OpenCV's filters,
and streaming `spatiotemporal` against `single_frame` at the paper's width.

Usage: python benchmarks/flow_speed.py VIDEO
"""

import sys
import timeit
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from dronesift.boxes import Array
from dronesift.classes import TARGET
from dronesift.common.parallel import worker_count
from dronesift.flow.lucas_kanade import grey, lucas_kanade
from dronesift.flow.settings import FlowSettings
from dronesift.inference.timing import frames_per_second
from dronesift.models.card import runnable
from dronesift.models.model import Model
from dronesift.models.thresholds import Thresholds
from dronesift.models.weights import TrainingCard
from dronesift.project.layout import preset_detectors
from dronesift.video.reader import ClipReader

SETTINGS = FlowSettings()


def with_opencv(before: Array, after: Array) -> Array:
    mean = cv2.addWeighted(before, 0.5, after, 0.5, 0, dtype=cv2.CV_32F)
    gx, gy = (cv2.Sobel(mean, -1, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
    gt = cv2.subtract(after, before, dtype=cv2.CV_32F)
    xx, xy, yy, xt, yt = (
        cv2.boxFilter(cv2.multiply(a, b), -1, (SETTINGS.window,) * 2, normalize=False)
        for a, b in ((gx, gx), (gx, gy), (gy, gy), (gx, gt), (gy, gt))
    )
    xx, yy = xx + SETTINGS.damping, yy + SETTINGS.damping
    return np.stack([xy * yt - yy * xt, xy * xt - xx * yt]) / (xx * yy - xy * xy)


def main(video: Path) -> None:
    frames = list(islice(ClipReader(video), 30))
    pair = grey(frames[10].rgb()), grey(frames[11].rgb())
    ways = [lambda: lucas_kanade(*pair, SETTINGS, worker_count()), lambda: with_opencv(*pair)]
    difference = np.abs(ways[0]() - ways[1]())[:, 2:-2, 2:-2].max()  # they pad differently
    ours, theirs = (np.median(timeit.repeat(way, number=1, repeat=40)) * 1000 for way in ways)
    print(
        f"Lucas-Kanade: {ours:.1f} ms against {theirs:.1f} ms, {theirs / ours:.1f} times as fast. "
        f"They differ by {difference:.1g} px at most."
    )
    fps = []
    for key in ("single_frame", "spatiotemporal"):
        model = preset_detectors("paper")[key].model
        untrained = Model(TrainingCard(classes=(TARGET,), model=model, flow=SETTINGS)).stored()
        finished = runnable(untrained, thresholds=Thresholds(score=0.25))
        fps.append(frames_per_second(finished, frames, seconds=10))
        print(f"{key}: {fps[-1]:.2f} FPS")
    print(f"spatiotemporal costs {fps[0] / fps[1]:.2f} times single_frame")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
