"""Put the models side by side: one table, and pictures of what they found."""

import json
from pathlib import Path

import pandas as pd

from dronesift.common.files import write_text
from dronesift.dataset.extraction import open_shards
from dronesift.dataset.split import labels_in
from dronesift.project.params import Params
from dronesift.project.stage import run_stage
from dronesift.report import gallery
from dronesift.report.drawing import write_picture
from dronesift.report.summary import psnr_timeline, summary_page


def main(params: Params) -> None:
    test = labels_in(
        pd.read_parquet("data/labels.parquet"), pd.read_parquet("data/split.parquet"), "test"
    )
    frames = open_shards(Path("data/frames"), set(test["clip"]))
    flow = open_shards(Path("data/flow"), set(test["clip"]))
    details, timelines = {}, {}
    # By the keys in params, not by the folder's files: a removed model leaves its outputs behind.
    for key in params.detectors:
        details[key] = json.loads(Path(f"data/evaluation/{key}/details.json").read_text())
        timelines[key] = pd.read_parquet(f"data/evaluation/{key}/timeline.parquet")
        found = pd.read_parquet(f"data/predictions/{key}.parquet")
        found = found[found["score"] >= details[key]["thresholds"]["score"]]
        write_picture(
            Path(f"plots/pictures/{key}.png"),
            gallery.detections(frames, test, found, timelines[key]),
        )
    write_picture(Path("plots/pictures/optical flow.png"), gallery.flows(frames, flow, test))
    write_text(
        Path("plots/psnr.csv"), psnr_timeline(list(timelines.values()), test).to_csv(index=False)
    )
    write_text(Path("metrics/summary.md"), summary_page(details))


if __name__ == "__main__":
    run_stage(main)
