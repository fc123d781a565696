"""What the data stages take for an hour of a video like this one, if every frame is labelled.

Usage: DRONESIFT_WORKERS=1 python benchmarks/stage_rates.py VIDEO
"""

import shutil
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from dronesift.dataset.extraction import extract_frames
from dronesift.dataset.flow_shards import extract_flow
from dronesift.dataset.videos import index_videos
from dronesift.flow.settings import FlowSettings
from dronesift.video.reader import read_info


def main(video: Path) -> None:
    length_s = (info := read_info(video)).times[-1]
    every_frame = pd.DataFrame({"clip": video.stem, "frame": range(info.usable_frames)})
    with TemporaryDirectory() as scratch:
        raw, clips, frames, flow = (Path(scratch, n) for n in ("raw", "clips", "frames", "flow"))
        raw.mkdir()
        shutil.copy(video, raw)
        stages = {
            clips: lambda: index_videos(raw, clips),
            frames: lambda: extract_frames(raw, clips, every_frame, frames),
            flow: lambda: extract_flow(frames, flow, FlowSettings()),
        }
        for out, stage in stages.items():
            started = time.process_time()
            stage()
            cores = (time.process_time() - started) / length_s
            size = sum(file.stat().st_size for file in out.iterdir())
            print(f"{out.name}: {cores:.2f} core hours and {size / length_s * 3600 / 1e9:.0f} GB")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
