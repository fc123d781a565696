"""Train one model on the training split."""

from pathlib import Path

from dronesift.common.files import content_digest, write_text
from dronesift.dataset.split import labels_in
from dronesift.project.fingerprints import training_fingerprint
from dronesift.project.params import Params
from dronesift.project.stage import run_stage
from dronesift.training import distributed
from dronesift.training.checkpoints import checkpoints
from dronesift.training.footage import Footage
from dronesift.training.train import loss_curves, train_model


def main(params: Params, key: str) -> None:
    detector, data = params.detectors[key], Path("data")
    model, train = detector.model, detector.train
    flow = data / "flow" if detector.reads_flow else None
    labels = labels_in(data, "train", clutter=True)
    footage = Footage(labels, data / "frames", flow, detector.other_classes(), detector.reach())
    tables = [data / f"{table}.parquet" for table in ("labels", "split", "clip_info/index")]
    inputs = content_digest([*tables, data / f"{model.input}.stamp"])
    run = (
        inputs,
        training_fingerprint(params, key),
        model.model_dump(),
        train.model_dump(mode="json"),
    )
    with distributed.process_group(), checkpoints(Path(".checkpoints", key), *run) as folder:
        trained, histories = train_model(footage, model, train, params.flow, folder)
        if distributed.is_main_process():
            trained.save(data / f"weights/{key}.safetensors")
            curves = loss_curves(histories).to_csv(index=False, float_format="%.5g")
            write_text(Path(f"plots/training/{key}.csv"), curves)


if __name__ == "__main__":
    run_stage(main)
