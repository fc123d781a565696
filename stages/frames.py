"""Store the selected frames of each new or changed clip in a lossless shard."""

from pathlib import Path

import pandas as pd

from dronesift.common.files import write_text
from dronesift.common.fingerprint import code_digest
from dronesift.dataset.extraction import extract_frames
from dronesift.project.links import take_back
from dronesift.project.params import Params
from dronesift.project.stage import run_stage


def main(params: Params) -> None:
    data = Path("data")
    take_back(data / "frames")
    selection = pd.read_parquet(data / "selection.parquet")
    made = extract_frames(params.data.path, data / "clip_info", selection, data / "frames")
    write_text(data / "frames.stamp", code_digest(extract_frames.__module__) + "\n")
    print(f"frame shards computed: {made}")


if __name__ == "__main__":
    run_stage(main)
