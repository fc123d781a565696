"""Train one model on the training split."""

from pathlib import Path

from dronesift.common.files import write_text
from dronesift.project.fingerprints import training_fingerprint
from dronesift.project.params import Params
from dronesift.project.stage import run_stage
from dronesift.training import distributed
from dronesift.training.checkpoints import checkpoints
from dronesift.training.footage import footage_digest, training_footage
from dronesift.training.train import loss_curves, train_model


def main(params: Params, key: str) -> None:
    detector, data = params.detectors[key], Path("data")
    model, train = detector.model, detector.train
    footage = training_footage(
        data, detector.other_classes(), detector.reach(), detector.reads_flow
    )
    run = (
        footage_digest(data, model.input),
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
