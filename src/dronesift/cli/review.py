"""`dronesift review`, `dronesift learn` and `dronesift dataset`."""

import shlex
import sys
import threading
import webbrowser
from pathlib import Path
from typing import Annotated

import typer

Folders = Annotated[
    list[Path], typer.Argument(metavar="DIR...", help="Results folders that have verdicts.")
]


def review(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The --out of a scan or a watch.")],
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, show_default="8321, or any that is free")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the page, when run from a terminal.")] = True,
) -> None:
    """Judge events on a local page. Verdicts go to DIR/verdicts.csv."""
    from dronesift.review.server import serve

    def ready(address: str) -> None:
        print(f"Review at {address} (Ctrl-C stops it)", flush=True)
        if browser and sys.stdout.isatty():
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    serve(folder, port, ready)


def learn(
    folders: Folders,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The model to write.")],
    model: Annotated[
        Path | None,
        typer.Option(help="The model to adapt.", show_default="the one that scanned DIR"),
    ] = None,
) -> None:
    """Adapt a model's track classifier to your verdicts. It refuses to write a worse model."""
    from dronesift.review import learning

    lesson = learning.learn(folders, model)
    print("Verdicts:", ", ".join(f"{n} {label}" for label, n in lesson.verdicts.most_common()))
    for title, (before, after) in (
        ("New verdicts, each held out in turn", lesson.held_out),
        ("The model's own reference tracks", lesson.reference),
    ):
        print(f"\n{title:<40}{'before':>8}{'after':>8}")
        for name, field in (
            (f"Named right, of {before.tracks}", "right"),
            (f"Drones with an alarm, of {before.drones}", "drones_alarmed"),
            (f"Others with an alarm, of {before.tracks - before.drones}", "false_alarms"),
        ):
            print(f"  {name:<38}{getattr(before, field):>8}{getattr(after, field):>8}")
    learning.save(lesson, out)
    print(f"\nWrote {out}. To rescore, scan again with --model {shlex.quote(str(out))}")


def dataset(
    folders: Folders,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The dataset folder to write or add to.")
    ],
) -> None:
    """Turn verdicts into footage and labels for `dvc repro`."""
    from dronesift.review.dataset import write_dataset

    print(write_dataset(folders, out))
    print(f"Next: dronesift init PROJECT --pretrained --data {shlex.quote(str(out))}")
