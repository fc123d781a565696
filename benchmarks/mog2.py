"""OpenCV's MOG2 as a gate on a project's unseen clips: a frame with enough foreground passes.

The limit is the highest that keeps 99% of the validation drone frames.

Usage: python benchmarks/mog2.py PROJECT
"""

import sys
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from dronesift.common.parallel import map_clips
from dronesift.dataset.index import read_index
from dronesift.dataset.split import labels_in
from dronesift.evaluation.workload import workload
from dronesift.labels.frame_kinds import frame_kinds
from dronesift.models.cudm.gate import GateSettings
from dronesift.project.params import read_params
from dronesift.video.reader import ClipReader


def foreground_shares(job: tuple[str, Path]) -> pd.DataFrame:
    clip, video = job
    model = cv2.createBackgroundSubtractorMOG2(detectShadows=False)
    shares = [
        np.mean(model.apply(np.ascontiguousarray(frame.pixels.luma)) > 0)
        for frame in ClipReader(video)
    ]
    return pd.DataFrame({"clip": clip, "frame": range(len(shares)), "foreground": shares})


def main(project: Path) -> None:
    data, root = project / "data", project / read_params(project / "params.yaml").data.path
    labels = labels_in(data, "val", "test")
    videos = read_index(data / "frames").set_index("clip")["video"]
    timeline = pd.concat(
        map_clips(
            foreground_shares, [(c, root / videos[c]) for c in labels["clip"].unique()], "mog2"
        )
    )
    drones = timeline.merge(frame_kinds(labels.query("split == 'val'"))).query("drone")[
        "foreground"
    ]
    limit = drones.quantile(1 - GateSettings().keep_drone_frames, interpolation="lower")
    # MOG2's own cost is left out, in its favour.
    timeline = timeline.assign(
        searched_share=(timeline["foreground"] >= limit).astype(float),
        gate_gflop=0,
        detector_gflop=1,
    )
    print(f"limit {limit:.2g}", workload(timeline, labels))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
