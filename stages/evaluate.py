"""Choose one model's thresholds on validation, score it, and write the finished model file."""

from pathlib import Path

import pandas as pd

from dronesift.common.files import write_json, write_parquet, write_text
from dronesift.dataset.extraction import read_index
from dronesift.dataset.split import labels_in
from dronesift.evaluation.evaluate import evaluate
from dronesift.models.card import read_model_file, write_model_file
from dronesift.project.params import Params
from dronesift.project.stage import run_stage


def main(params: Params, key: str) -> None:
    card, weights = read_model_file(Path(f"data/weights/{key}.safetensors"))
    labels = labels_in(
        pd.read_parquet("data/labels.parquet"), pd.read_parquet("data/split.parquet"), "val", "test"
    )
    result = evaluate(
        pd.read_parquet(f"data/predictions/{key}.parquet"),
        pd.read_parquet(f"data/timelines/{key}.parquet"),
        labels.merge(read_index(Path("data/frames"))[["clip", "content"]]),
        card.normal_losses,
        params.detectors[key].thresholds,
    )
    finished = card.model_copy(
        update={"thresholds": result.thresholds, "search": params.detectors[key].search}
    )
    write_model_file(Path(f"models/{key}.safetensors"), finished, weights)
    write_json(Path(f"metrics/{key}.json"), result.metrics)
    write_json(Path(f"data/evaluation/{key}/details.json"), result.details)
    write_parquet(Path(f"data/evaluation/{key}/timeline.parquet"), result.timeline)
    write_text(
        Path(f"plots/pr/{key}.csv"), result.pr_curve.to_csv(index=False, float_format="%.4g")
    )


if __name__ == "__main__":
    run_stage(main)
