"""Compute the optical flow of each new frame shard."""

from pathlib import Path

from dronesift.dataset.extraction import extract_flow
from dronesift.project.params import Params
from dronesift.project.stage import run_stage


def main(params: Params) -> None:
    made = extract_flow(Path("data/frames"), Path("data/flow"), params.flow)
    print(f"flow shards computed: {made}")


if __name__ == "__main__":
    run_stage(main)
