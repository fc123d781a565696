"""What the `frames` and `flow` stages take for an hour of a video like this one.

Usage: DRONESIFT_WORKERS=1 python benchmarks/stage_rates.py VIDEO
"""

import shutil
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from dronesift.dataset.extraction import extract_frames
from dronesift.dataset.flow_shards import extract_flow
from dronesift.flow.settings import FlowSettings
from dronesift.video.reader import read_info


def main(video: Path) -> None:
    length_s = read_info(video).times[-1]
    with TemporaryDirectory() as scratch:
        raw, frames, flow = (Path(scratch, name) for name in ("raw", "frames", "flow"))
        raw.mkdir()
        shutil.copy(video, raw)
        stages = {
            frames: lambda: extract_frames(raw, frames),
            flow: lambda: extract_flow(frames, flow, FlowSettings()),
        }
        for out, stage in stages.items():
            started = time.process_time()
            stage()
            cores = (time.process_time() - started) / length_s
            size = sum(shard.stat().st_size for shard in out.glob("*.npz"))
            print(f"{out.name}: {cores:.2f} core hours and {size / length_s * 3600 / 1e9:.0f} GB")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
