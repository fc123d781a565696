"""Place new clips in train, val or test, and leave the others where they are."""

from pathlib import Path

import pandas as pd

from dronesift.common.errors import warn
from dronesift.common.files import write_parquet
from dronesift.dataset.assignment import assign_clips, read_assignments, write_assignments
from dronesift.dataset.catalogue import read_catalogue
from dronesift.dataset.image_splits import with_image_splits
from dronesift.dataset.index import read_index
from dronesift.dataset.split import blind_spots, split_frames
from dronesift.project.params import Params
from dronesift.project.stage import run_stage


def main(params: Params) -> None:
    index, labels = read_index(Path("data/clip_info")), pd.read_parquet("data/labels.parquet")
    clips = read_catalogue(params.data.path, index["clip"].tolist()).assign(
        content=index["content"], images=index["images"]
    )
    clips = with_image_splits(clips)
    assignments = assign_clips(clips, labels, read_assignments(Path("splits.csv")), params.split)
    split = split_frames(labels, assignments, params.split)
    for note in blind_spots(labels, split):
        warn(note)
    write_parquet(Path("data/split.parquet"), split.merge(clips[["clip", "train_weight"]]))
    write_assignments(Path("splits.csv"), assignments)


if __name__ == "__main__":
    run_stage(main)
