"""Film the synthetic sample."""

from pathlib import Path

from dronesift.project.params import Params
from dronesift.project.stage import run_stage
from dronesift.simulation.sample import write_sample


def main(params: Params) -> None:
    write_sample(Path("data/sample"), params.sample["synthetic"])


if __name__ == "__main__":
    run_stage(main)
