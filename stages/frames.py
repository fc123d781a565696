"""Decode each new or changed clip into a lossless shard."""

from pathlib import Path

from dronesift.dataset.extraction import extract_frames
from dronesift.project.params import Params
from dronesift.project.stage import run_stage


def main(params: Params) -> None:
    made = extract_frames(params.data.path, Path("data/frames"))
    print(f"frame shards computed: {made}")


if __name__ == "__main__":
    run_stage(main)
