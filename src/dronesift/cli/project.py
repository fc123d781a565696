"""`dronesift init` and `dronesift upgrade`."""

import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from dronesift.common.install import require


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to make the project.")],
    data: Annotated[
        Path | None, typer.Option(help="Videos and labels. They are read in place, never changed.")
    ] = None,
    preset: Annotated[
        Literal["sample", "cpu", "paper"] | None,
        typer.Option(
            help="Model sizes and schedules.", show_default="cpu with --data, else sample"
        ),
    ] = None,
    models: Annotated[
        str, typer.Option(metavar="KEY,...", help="Only these models.", show_default="all")
    ] = "",
    pretrained: Annotated[
        bool, typer.Option("--pretrained", help="Fine-tune the shipped model, in minutes.")
    ] = False,
) -> None:
    """Lay out a git + DVC project. Without --data it runs on synthetic video."""
    from dronesift.project.layout import init_project

    require("dvc")
    keys = models.lower().replace(",", " ").split()
    init_project(
        folder, data, preset or ("cpu" if data or pretrained else "sample"), keys, pretrained
    )
    print(f"Made a project. Next: cd {shlex.quote(str(folder))} && dvc repro")


def upgrade(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The project.")] = Path(),
) -> None:
    """Bring a project's pipeline up to the installed dronesift. Params and data stay."""
    from dronesift.project.layout import upgrade_project

    require("dvc")
    changed = upgrade_project(folder)
    print(
        f"Updated {', '.join(changed)}. Next: git diff, then dvc repro"
        if changed
        else "Up to date."
    )
