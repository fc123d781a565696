"""Which labelled frames have a drone, and which are empty."""

import pandas as pd

from dronesift.classes import TARGET


def frame_kinds(labels: pd.DataFrame) -> pd.DataFrame:
    flags = labels.assign(
        drone=(labels["label"] == TARGET) & ~labels["ignore"], empty=labels["label"].isna()
    )
    return flags.groupby(["clip", "frame"], as_index=False)[["drone", "empty"]].any()
