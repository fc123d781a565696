"""The entry point."""

import typer

from dronesift.cli.check import check
from dronesift.cli.labels import labels
from dronesift.cli.project import init, upgrade
from dronesift.cli.scan import export, scan
from dronesift.cli.tables import tables
from dronesift.common.errors import exit_on_error

app = typer.Typer(
    help="Train, measure and run drone detectors on surveillance video.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (scan, init, check, labels, tables, export, upgrade):
    app.command()(command)


def main() -> None:
    with exit_on_error():
        app()
