"""Compute the optical flow of each new frame shard, if any model reads it."""

from pathlib import Path

from dronesift.common.files import write_text
from dronesift.common.fingerprint import code_digest
from dronesift.dataset.flow_shards import extract_flow
from dronesift.project.links import take_back
from dronesift.project.params import Params
from dronesift.project.stage import run_stage


def main(params: Params) -> None:
    frames, out = Path("data/frames"), Path("data/flow")
    take_back(out)
    made = extract_flow(frames, out, params.flow, wanted=params.reads_flow)
    code = code_digest(extract_flow.__module__)
    write_text(Path("data/flow.stamp"), Path("data/frames.stamp").read_text() + code + "\n")
    print(f"flow shards computed: {made}")


if __name__ == "__main__":
    run_stage(main)
