"""Film the synthetic sample."""

from pathlib import Path

from dronesift.dataset.sample import write_sample
from dronesift.project.params import Params
from dronesift.project.stage import run_stage


def main(params: Params) -> None:
    write_sample(Path("data/sample"), params.sample["synthetic"])


if __name__ == "__main__":
    run_stage(main)
