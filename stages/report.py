"""Put the models side by side: tables, a page, and pictures of what they found."""

from pathlib import Path

import pandas as pd

from dronesift.common.files import write_text
from dronesift.dataset.index import open_shards
from dronesift.dataset.split import labels_in
from dronesift.evaluation.evaluate import Evaluation
from dronesift.project.params import SAMPLE, Params
from dronesift.project.stage import run_stage
from dronesift.report import gallery
from dronesift.report.comparison import comparison_page
from dronesift.report.drawing import write_picture
from dronesift.report.headline import about_the_data, about_the_leader
from dronesift.report.summary import psnr_timeline, summary_page


def main(params: Params) -> None:
    data = Path("data")
    unseen, test = labels_in(data, "val", "test"), labels_in(data, "test")
    frames = open_shards(data / "frames", set(unseen["clip"]))
    # By the keys in params, not by the folder's files: a removed model leaves its outputs behind.
    evaluations = {key: Evaluation.load(data / "evaluation" / key) for key in params.detectors}
    compared = evaluations | {
        f"{key} before tuning": Evaluation.load(data / "evaluation" / key / "pretrained")
        for key, detector in params.detectors.items()
        if detector.train.starting_model
    }
    details = {key: evaluation.details for key, evaluation in compared.items()}
    synthetic = bool(params.sample) and params.data.path == Path(SAMPLE)
    split = pd.read_parquet(data / "split.parquet")
    headline = about_the_data(params.data.path.name, synthetic, split) + about_the_leader(details)
    write_text(Path("metrics/summary.md"), summary_page(details, headline))
    write_text(Path("metrics/report.html"), comparison_page(compared, headline, unseen, frames))

    for key, evaluation in evaluations.items():
        found = pd.read_parquet(data / f"predictions/{key}.parquet")
        found = found[found["score"] >= evaluation.score]
        picture = gallery.detections(frames, test, found, evaluation.timeline)
        write_picture(Path(f"plots/pictures/{key}.png"), picture)
    training = labels_in(data, "train")  # test frames are stored without their neighbours
    windows = open_shards(data / "frames", set(training["clip"]))
    flows = gallery.flows(windows, training, params.flow)
    write_picture(Path("plots/pictures/optical flow.png"), flows)
    psnr = psnr_timeline([evaluation.timeline for evaluation in evaluations.values()], test)
    write_text(Path("plots/psnr.csv"), psnr.to_csv(index=False))


if __name__ == "__main__":
    run_stage(main)
