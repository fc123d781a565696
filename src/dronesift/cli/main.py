"""The entry point."""

import sys
from typing import Annotated

import typer

from dronesift import __version__
from dronesift.cli.check import check
from dronesift.cli.labels import labels
from dronesift.cli.project import init, upgrade
from dronesift.cli.review import dataset, learn, review
from dronesift.cli.scan import export, scan
from dronesift.cli.tables import tables
from dronesift.cli.watch import watch
from dronesift.common.errors import exit_on_error
from dronesift.common.install import FULL_PACKAGE_ONLY, needs_full_package

app = typer.Typer(
    help="Train, measure and run drone detectors on surveillance video.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (scan, watch, review, learn, dataset, init, check, labels, tables, export, upgrade):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"dronesift {__version__}")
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
        try:
            app()
        except ModuleNotFoundError as error:
            if (module := str(error.name).partition(".")[0]) in FULL_PACKAGE_ONLY:
                raise needs_full_package(module) from error
            raise
