"""Train one model's track classifier, if it has one."""

from pathlib import Path

from dronesift.dataset.split import labels_in
from dronesift.models.weights import save_classifier
from dronesift.project.fingerprints import classifier_fingerprint
from dronesift.project.params import Params
from dronesift.project.stage import run_stage


def main(params: Params, key: str) -> None:
    detector, data = params.detectors[key], Path("data")
    out = data / f"classifiers/{key}.safetensors"
    start, settings = detector.starting_model(), detector.classifier
    if not (start or settings):
        save_classifier(out, {})
        return
    # Only now, since torch takes seconds to import.
    from dronesift.training import distributed
    from dronesift.training.checkpoints import checkpoints
    from dronesift.training.classifier import train_classifier
    from dronesift.training.footage import footage_digest, held_out, training_footage
    from dronesift.training.tuning import tune_classifier

    training = training_footage(data, detector.other_classes(), detector.reach())
    if start:
        save_classifier(out, tune_classifier(training, start, settings))
        return
    assert settings
    validation = held_out(labels_in(data, "val"), data / "frames", training)
    home = Path(".checkpoints", f"{key}.classifier")
    with (
        distributed.process_group(),
        checkpoints(home, footage_digest(data), classifier_fingerprint(params, key)) as folder,
    ):
        tensors, _ = train_classifier(training, validation, detector.model, settings, folder)
        if distributed.is_main_process():
            save_classifier(out, tensors)


if __name__ == "__main__":
    run_stage(main)
