"""Note which code each of the other stages would run."""

from pathlib import Path

from dronesift.common.files import write_text
from dronesift.project.fingerprints import fingerprints
from dronesift.project.params import Params
from dronesift.project.stage import run_stage


def main(params: Params) -> None:
    for name, fingerprint in fingerprints(params).items():
        write_text(Path("data/fingerprints", name), fingerprint + "\n")


if __name__ == "__main__":
    run_stage(main)
