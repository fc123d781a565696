"""Choose one model's thresholds on validation, score it, and write the finished model file."""

from pathlib import Path

import pandas as pd

from dronesift.common.files import write_json, write_text
from dronesift.dataset.index import read_index
from dronesift.dataset.split import labels_in
from dronesift.evaluation.evaluate import evaluate
from dronesift.models.card import assembled
from dronesift.project.params import Params
from dronesift.project.stage import run_stage


def main(params: Params, key: str) -> None:
    data, detector = Path("data"), params.detectors[key]
    model = assembled(data, key, detector.search)
    thresholds, result = evaluate(
        pd.read_parquet(data / f"predictions/{key}.parquet"),
        pd.read_parquet(data / f"timelines/{key}.parquet"),
        labels_in(data, "val", "test").merge(read_index(data / "frames")[["clip", "content"]]),
        detector.thresholds,
        model.card,
    )
    model.with_card(thresholds=thresholds).save(Path(f"models/{key}.safetensors"))
    result.save(data / f"evaluation/{key}")
    write_json(Path(f"metrics/{key}.json"), result.metrics)
    curve = result.pr_curve.to_csv(index=False, float_format="%.4g")
    write_text(Path(f"plots/pr/{key}.csv"), curve)


if __name__ == "__main__":
    run_stage(main)
