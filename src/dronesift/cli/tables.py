"""`dronesift tables`."""

from itertools import islice
from pathlib import Path
from typing import Annotated, Literal

import typer

from dronesift.common.errors import DronesiftError, warn

TIMED_FRAMES = 60


def tables(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The project.")] = Path(),
    split: Annotated[Literal["test", "val", "unseen"], typer.Option()] = "test",
    seconds: Annotated[float, typer.Option(min=0.01, help="To time each model for.")] = 3,
) -> None:
    """Print the two papers' tables from a project's results. FPS is timed now, on a test clip."""
    from dronesift.dataset.discovery import find_clips
    from dronesift.dataset.split import labels_in
    from dronesift.evaluation.evaluate import Evaluation
    from dronesift.inference.timing import frames_per_second
    from dronesift.models.card import load_model
    from dronesift.project.params import read_params
    from dronesift.report.paper_tables import paper_tables

    params, data = read_params(folder / "params.yaml"), folder / "data"
    files = {key: folder / f"models/{key}.safetensors" for key in params.detectors}
    models = {key: load_model(path) for key, path in files.items() if path.exists()}
    if not models:
        raise DronesiftError(f"{folder}: has no results yet. Run `dvc repro` or `dvc pull` there.")
    if missing := files.keys() - models.keys():
        warn(f"left out, since they have not been run: {', '.join(sorted(missing))}")
    tested = set(labels_in(data, "test")["clip"])
    clip = next(clip for clip in find_clips(folder / params.data.path) if clip.name in tested)
    frames = list(islice(clip.reader(), TIMED_FRAMES))
    made = paper_tables(
        {key: model.card.model for key, model in models.items()},
        {key: Evaluation.load(data / "evaluation" / key).details[split] for key in models},
        {key: frames_per_second(model, frames, seconds) for key, model in models.items()},
    )
    print("\n\n".join(f"## {title}\n\n{table.markdown()}" for title, table in made.items()))
