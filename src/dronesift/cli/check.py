"""`dronesift check`."""

import json
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dronesift.cli.options import FormatOption, FrameBaseOption, label_settings
from dronesift.common.errors import warn

if TYPE_CHECKING:
    from dronesift.report.audit import Audit


def check(
    path: Annotated[Path, typer.Argument(help="A video, or a dataset folder.")],
    as_json: Annotated[
        bool, typer.Option("--json", help="Print JSON, whatever the exit status.")
    ] = False,
    sheet: Annotated[
        Path, typer.Option(help="Where to draw a frame of each labelled clip (.jpg or .png).")
    ] = Path("dronesift-contact-sheet.jpg"),
    label_format: FormatOption = None,
    frame_base: FrameBaseOption = None,
) -> None:
    """Audit videos and labels. Exits with 1 if anything needs fixing."""
    from dronesift.report import drawing
    from dronesift.report.audit import audit_dataset

    if sheet.suffix.lower() not in (".jpg", ".jpeg", ".png"):
        raise typer.BadParameter("give a .jpg or .png file", param_hint="--sheet")
    audit, panels = audit_dataset(path, label_settings(label_format, frame_base))
    drawn = None
    if panels:
        try:
            drawing.write_picture(sheet, drawing.sheet(panels))
            drawn = str(sheet)
        except OSError as error:
            warn(f"no contact sheet: {error}. Choose another place with --sheet.")
    if as_json:
        print(json.dumps(asdict(audit) | {"contact_sheet": drawn}, indent=2))
    else:
        _show(audit, drawn)
    raise typer.Exit(1 if audit.problems else 0)


def _show(audit: "Audit", sheet: str | None) -> None:
    from rich.console import Console
    from rich.filesize import decimal
    from rich.table import Column, Table

    console = Console(markup=False, emoji=False, highlight=False)  # file names stay text
    numbers = (
        Column(name, justify="right") for name in ("frames", "seconds", "size", "labelled", "empty")
    )
    table = Table(
        Column("clip", overflow="fold"), "status", *numbers, "boxes", box=None, pad_edge=False
    )
    sizes: Counter[str] = Counter()
    stills = [clip for clip in audit.clips if clip.frames == 1 and clip.status == "ok"]
    if len(stills) > 1:
        classes = sum((Counter(clip.boxes_by_class) for clip in stills), Counter[str]())
        counts = (
            sum(getattr(c, name) for c in stills) for name in ("labelled_frames", "empty_frames")
        )
        table.add_row(
            "still images", "ok", str(len(stills)), "", "", *map(str, counts), _counts(classes)
        )
    for clip in audit.clips:
        sizes.update(clip.boxes_by_size)
        if len(stills) > 1 and clip.frames == 1 and clip.status == "ok":
            continue
        if clip.last_time_s is None:
            table.add_row(clip.clip, clip.status)
            continue
        seconds = clip.last_time_s + (1 / clip.fps if clip.fps else 0)
        cells = (
            clip.frames,
            f"{seconds:.1f}",
            f"{clip.width}x{clip.height}",
            clip.labelled_frames,
            clip.empty_frames,
        )
        table.add_row(clip.clip, clip.status, *map(str, cells), _counts(clip.boxes_by_class))
    if audit.clips:
        console.print(table)
        print(f"\n{audit.tally}")
        print(f"Boxes by size: {_counts(sizes) or 'none'}")
        print(f"Disk for shards and their cached copy: up to about {decimal(audit.disk_bytes)}")
    if sheet:
        print(f"Contact sheet: {sheet}")
    for kind, style, messages in (
        ("note", "yellow", audit.notes),
        ("problem", "red", audit.problems),
    ):
        for message in messages:
            console.print(f"{kind}: {message}", style=style, soft_wrap=True)
    if not audit.problems:
        print("No problem found.")


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{count} {name.replace('_', ' ')}" for name, count in counts.items() if count)
