"""Compute the optical flow of each new frame shard, if any model reads it."""

from pathlib import Path

from dronesift.dataset.flow_shards import extract_flow
from dronesift.project.params import Params
from dronesift.project.stage import run_stage


def main(params: Params) -> None:
    frames, out = Path("data/frames"), Path("data/flow")
    made = extract_flow(frames, out, params.flow, wanted=params.reads_flow)
    print(f"flow shards computed: {made}")


if __name__ == "__main__":
    run_stage(main)
