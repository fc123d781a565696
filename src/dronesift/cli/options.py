"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from dronesift.labels.settings import LabelFormat, LabelSettings

FormatOption = Annotated[
    LabelFormat | None,
    typer.Option("--format", help="Read labels as this format instead of recognising it."),
]


def label_settings(label_format: LabelFormat | None) -> LabelSettings:
    """Inside a project, labels are read as its pipeline reads them."""
    from dronesift.project.params import read_params

    in_project = Path("params.yaml").exists() and Path("stages/labels.py").exists()
    settings = read_params(Path("params.yaml")).labels if in_project else LabelSettings()
    return settings.model_copy(update={"format": label_format}) if label_format else settings
