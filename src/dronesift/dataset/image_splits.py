"""The split that a published set of images comes with."""

from pathlib import PurePosixPath

import pandas as pd

from dronesift.common.errors import warn
from dronesift.common.files import digest
from dronesift.dataset.discovery import split_of_folder
from dronesift.dataset.split import SPLITS
from dronesift.video.images import COPY_ENDING


def with_image_splits(clips: pd.DataFrame) -> pd.DataFrame:
    """Images in `train`, `valid` and `test` folders stay there, unless clips.csv says otherwise.

    `clips` has `clip`, `content`, `images` and `split`. Copies of one source image get one
    `content`, which is what keeps clips together.
    """
    names, is_image = clips["clip"].map(PurePosixPath), clips["images"] > 0
    sources = names.map(lambda name: COPY_ENDING.sub("", name.name))
    is_copy = is_image & (sources != names.map(lambda name: name.name))
    content = clips["content"].mask(is_copy, sources.map(digest))
    folders = names.map(lambda name: next(filter(None, map(split_of_folder, name.parts)), ""))
    own = is_image & (clips["split"] == "") & (folders != "")
    ranks, groups = folders[own].map(SPLITS.index), content[own]
    earliest = ranks.groupby(groups).transform("min")
    if moved := (earliest != ranks).sum():
        warn(f"{moved} images are copies of one in train or valid, so they have joined it there")
    if set(earliest) == {0}:  # a `train` folder alone is no split
        return clips.assign(content=content)
    if set(earliest) == {0, 1} and not (clips["split"] == "test").any():
        warn("there is no test folder, so half of the validation images are used for test")
        held = groups[earliest == 1].drop_duplicates().sort_values()
        earliest[groups.isin(held[1::2])] = 2
    split = clips["split"].mask(own, earliest.map(dict(enumerate(SPLITS))))
    return clips.assign(content=content, split=split)
