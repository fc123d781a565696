"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from dronesift.labels.settings import LabelFormat, LabelSettings

FormatOption = Annotated[
    LabelFormat | None,
    typer.Option("--format", help="Read labels as this format instead of recognising it."),
]
FrameBaseOption = Annotated[
    int | None, typer.Option(min=0, max=1, help="The number of the first frame in MOT labels.")
]


def label_settings(label_format: LabelFormat | None, frame_base: int | None) -> LabelSettings:
    """Inside a project, labels are read as its pipeline reads them."""
    from dronesift.project.params import read_params

    in_project = Path("params.yaml").exists() and Path("stages/labels.py").exists()
    settings = read_params(Path("params.yaml")).labels if in_project else LabelSettings()
    given = {"format": label_format, "frame_base": frame_base}
    return settings.model_copy(update={k: value for k, value in given.items() if value is not None})
