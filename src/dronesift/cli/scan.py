"""`dronesift scan` and `dronesift export`."""

import math
import shlex
from pathlib import Path
from typing import Annotated

import typer

from dronesift.common.errors import DronesiftError, exit_on_interrupt, warn
from dronesift.common.files import write_bytes
from dronesift.events.settings import MIN_LENGTH_S

INCOMPLETE = 3  # the exit status; 1 is an error, and 2 a slip on the command line

ModelOption = Annotated[
    Path | None,
    typer.Option(help="A file from a project's models/.", show_default="the shipped sift"),
]


def finite(value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise typer.BadParameter("give a number")
    return value


OutOption = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")]
MinScoreOption = Annotated[
    float | None, typer.Option(min=0, max=1, callback=finite, show_default="the model's own")
]


@exit_on_interrupt()
def scan(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Videos, or folders of them.")
    ],
    out: OutOption,
    model: ModelOption = None,
    min_score: MinScoreOption = None,
    min_length: Annotated[
        float, typer.Option(min=0, callback=finite, help="Seconds in sight that make an event.")
    ] = MIN_LENGTH_S,
    ignore: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[FILES:]X,Y,W,H",
            help="A place to ignore, in pixels; or another folder's ignore.json. May be repeated.",
        ),
    ] = None,
    join: Annotated[bool, typer.Option(help="Join a flight across a camera's files.")] = True,
    clips: Annotated[
        bool, typer.Option("--clips", help="Write a short video of each event.")
    ] = False,
    annotate: Annotated[
        bool, typer.Option("--annotate", help="Write each video again, with its boxes.")
    ] = False,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS|local", help="Spread the work over Ray.")
    ] = None,
    name_pattern: Annotated[
        str | None,
        typer.Option(help="Where paths have the camera and the time: '{camera}/%d.%m.%Y/%H%M%S*'."),
    ] = None,
    timezone: Annotated[
        str | None, typer.Option(metavar="ZONE", help="Of the times in names: Europe/Paris.")
    ] = None,
) -> None:
    """Search videos for drones. Exits with 3 if any could not be searched in full."""
    from dronesift import archive

    done = archive.scan(
        paths,
        out,
        model=model,
        min_score=min_score,
        min_length_s=min_length,
        ignore=ignore or (),
        join=join,
        clips=clips,
        annotate=annotate,
        cluster=cluster,
        name_pattern=name_pattern,
        timezone=timezone,
    )
    for problem in done.summary["problems"]:
        warn(f"{problem['file']}: {problem['status']} ({problem['why']}). {problem['cure']}")
    for note in done.summary["notes"]:
        warn(note)
    print(done.summary["verdict"])
    if masks := done.summary["settings"]["ignore"]:
        print(f"Places ignored: {len(masks)}")
    if others := done.summary["other_files"]:
        print("Not taken for video:", ", ".join(f"{n} {kind}" for kind, n in others.items()))
    print(f"Files searched in this run: {done.scanned}. See {out / 'report.html'}")
    if len(done.events):
        print(f"To judge the events: dronesift review {shlex.quote(str(out))}")
    raise typer.Exit(0 if done.complete else INCOMPLETE)


def export(
    out: Annotated[Path, typer.Option(metavar="FILE", help="The .onnx file to write.")],
    model: ModelOption = None,
) -> None:
    """Write a model's detector as ONNX."""
    from dronesift.models.card import load_model
    from dronesift.models.export import to_onnx
    from dronesift.models.model import Model
    from dronesift.models.weights import SHIPPED

    if out.exists():
        raise DronesiftError(f"{out}: already there. Give --out a new name.")
    write_bytes(out, to_onnx(Model.of(load_model(model or SHIPPED))).SerializeToString())
    print(f"Wrote {out}")
