"""Read every clip's labels into one table."""

from pathlib import Path

from dronesift.common.files import write_parquet
from dronesift.dataset.labelling import label_dataset
from dronesift.project.params import Params
from dronesift.project.stage import run_stage


def main(params: Params) -> None:
    labels = label_dataset(params.data.path, Path("data/clip_info"), params.labels)
    write_parquet(Path("data/labels.parquet"), labels)


if __name__ == "__main__":
    run_stage(main)
