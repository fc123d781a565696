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
    model, start = assembled(data, key, detector.search), detector.starting_model()
    usual = start.card.thresholds.score if start and start.card.thresholds else None
    labels = labels_in(data, "val", "test").merge(
        read_index(data / "clip_info")[["clip", "content"]]
    )
    found, timeline = (
        pd.read_parquet(data / f"{t}/{key}.parquet") for t in ("predictions", "timelines")
    )
    thresholds, result = evaluate(found, timeline, labels, detector.thresholds, model.card, usual)
    model.with_card(thresholds=thresholds).save(Path(f"models/{key}.safetensors"))
    result.save(data / f"evaluation/{key}")
    metrics = result.metrics
    if start:
        found, timeline = (
            pd.read_parquet(data / f"pretrained/{key}/{t}.parquet")
            for t in ("predictions", "timeline")
        )
        _, before = evaluate(
            found,
            timeline,
            labels,
            detector.thresholds.model_copy(update={"score": usual}),
            start.card,
        )
        before.save(data / f"evaluation/{key}/pretrained")
        metrics = metrics | {
            "pretrained": {split: before.metrics[split] for split in ("val", "test")}
        }
    write_json(Path(f"metrics/{key}.json"), metrics)
    curve = result.pr_curve.to_csv(index=False, float_format="%.4g")
    write_text(Path(f"plots/pr/{key}.csv"), curve)


if __name__ == "__main__":
    run_stage(main)
