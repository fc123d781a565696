"""List the frames that the models will read."""

from pathlib import Path

import pandas as pd

from dronesift.common.files import write_parquet
from dronesift.dataset.extraction import frames_by_clip, shard_names
from dronesift.dataset.selection import select_frames
from dronesift.project.links import set_aside
from dronesift.project.params import Params
from dronesift.project.stage import run_stage


def main(params: Params) -> None:
    data = Path("data")
    reaches = [detector.reach() for detector in params.detectors.values()]
    selection = select_frames(data / "clip_info", pd.read_parquet(data / "split.parquet"), reaches)
    write_parquet(data / "selection.parquet", selection)
    print(f"frames to store: {len(selection)}")
    stored = {shard.name for shard in data.glob("frames/*.npz")}
    if stored != set(shard_names(data / "clip_info", frames_by_clip(selection)).values()):
        set_aside(data / "frames")
        set_aside(data / "flow")


if __name__ == "__main__":
    run_stage(main)
