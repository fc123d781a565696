"""Train other track classifiers for one detector, and see how each travels."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

from cameras import Run, at_home, elsewhere
from halmstad import shipped_recipe
from safetensors.numpy import load_file

from dronesift.common.errors import exit_on_error
from dronesift.common.files import digest
from dronesift.dataset.split import labels_in
from dronesift.models.card import StoredModel, load_model
from dronesift.models.weights import SHIPPED, save_classifier
from dronesift.project.params import DetectorSettings
from dronesift.report.summary import Table
from dronesift.training.classifier import train_classifier
from dronesift.training.footage import held_out, training_footage

SHORT = {"steps": 2500, "samples": 40_000}
STUDIES: dict[str, dict[str, dict[str, Any]]] = {  # changes to the shipped `classifier`
    "seeds": {"shipped": {}, "seed 1": {"seed": 1}, "seed 2": {"seed": 2}},
    "ablation": {
        "as it is": SHORT,
        "no rendering": SHORT | {"rendered_share": 0},
        "no camera changes": SHORT | {"camera_share": 0},
        "no clutter class": SHORT | {"clutter_share": 0},
    },
}


def trained(data: Path, model: StoredModel, changes: dict[str, Any], out: Path) -> StoredModel:
    """Kept under `out`. Runs that differ only in their seed share their samples."""
    if not changes:
        return model
    sift = DetectorSettings.model_validate(shipped_recipe())
    assert sift.classifier
    settings = sift.classifier.model_copy(update=changes)
    folder = out / digest(settings.model_dump(exclude={"seed"}))
    if not (path := folder / f"{settings.seed}.safetensors").exists():
        training = training_footage(data, sift.other_classes(), sift.reach())
        validation = held_out(labels_in(data, "val"), data / "frames", training)
        (folder / "classifier.pt").unlink(missing_ok=True)
        tensors, _ = train_classifier(training, validation, model.card.model, settings, folder)
        save_classifier(path, tensors)
    return replace(model, classifier=load_file(path))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("project", type=Path, help="one that `make halmstad SET=all` has made")
    parser.add_argument("--elsewhere", type=Path, required=True)
    parser.add_argument("--halmstad", type=Path, help="to score its unseen clips too")
    parser.add_argument("--model", type=Path, default=SHIPPED, help="whose detector to use")
    parser.add_argument("--out", type=Path, default=Path("halmstad/cameras"))
    options = parser.parse_args()
    columns: dict[str, dict[str, str]] = {}
    for name, changes in STUDIES[options.study].items():
        model = trained(options.project / "data", load_model(options.model), changes, options.out)
        model.save(options.out / f"{name.replace(' ', '-')}.safetensors")
        run = Run(model, options.out)
        columns[name] = {
            key: row[0] for key, row in elsewhere(run, options.elsewhere)[-1].rows.items()
        }
        for table in at_home(run, options.halmstad) if options.halmstad else ():
            for band in ("visible", "infrared"):
                figures = zip(table.headings, table.rows[f"{band}, unseen"], strict=True)
                columns[name] |= {f"{band}: {heading}": figure for heading, figure in figures}
    rows = {key: [column[key] for column in columns.values()] for key in columns[name]}
    print(Table("Figure", list(columns), rows).markdown())


if __name__ == "__main__":
    with exit_on_error():
        main()
