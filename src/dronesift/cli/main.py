"""The entry point."""

import sys
from importlib.metadata import version
from typing import Annotated

import typer

from dronesift.cli.check import check
from dronesift.cli.labels import labels
from dronesift.cli.project import init, upgrade
from dronesift.cli.review import dataset, learn, review
from dronesift.cli.scan import export, scan
from dronesift.cli.tables import tables
from dronesift.common.errors import exit_on_error

app = typer.Typer(
    help="Train, measure and run drone detectors on surveillance video.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (scan, review, learn, dataset, init, check, labels, tables, export, upgrade):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"dronesift {version('dronesift')}")
        raise typer.Exit


@app.callback()
def options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    with exit_on_error():
        app()
