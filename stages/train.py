"""Train one model on the training split."""

from pathlib import Path

import pandas as pd

from dronesift.common.files import content_digest, write_text
from dronesift.dataset.split import labels_in
from dronesift.project.params import Params
from dronesift.project.stage import run_stage
from dronesift.training.checkpoints import checkpoints
from dronesift.training.footage import Footage
from dronesift.training.train import train_model


def main(params: Params, key: str) -> None:
    model, train = params.detectors[key].model, params.detectors[key].train
    labels, split = Path("data/labels.parquet"), Path("data/split.parquet")
    footage = Footage(
        labels_in(pd.read_parquet(labels), pd.read_parquet(split), "train"),
        frames=Path("data/frames"),
        flow=Path("data/flow") if model.input == "flow" else None,
    )
    inputs = content_digest(
        [labels, split, *(Path("data", name, "index.parquet") for name in ("frames", model.input))]
    )
    with checkpoints(
        Path(".checkpoints", key), inputs, model.model_dump(), train.model_dump()
    ) as folder:
        trained, curve = train_model(footage, model, train, params.flow, folder)
        trained.save(Path(f"data/weights/{key}.safetensors"))
        write_text(
            Path(f"plots/training/{key}.csv"), curve.to_csv(index=False, float_format="%.5g")
        )


if __name__ == "__main__":
    run_stage(main)
