"""`dronesift labels`."""

import re
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from dronesift.cli.options import FormatOption, FrameBaseOption, label_settings


def labels(
    path: Annotated[
        Path,
        typer.Argument(
            metavar="LABELS", help="A label file, folder or zip, or a .parquet of predictions."
        ),
    ],
    video: Annotated[
        Path | None, typer.Option(help="The labelled video, where the format lacks a size or rate.")
    ] = None,
    size: Annotated[
        str | None, typer.Option(metavar="WxH", help="The picture's size, when there is no video.")
    ] = None,
    label_format: FormatOption = None,
    frame_base: FrameBaseOption = None,
    to: Annotated[
        Literal["coco", "mot", "cvat"] | None,
        typer.Option(help="Export to --out instead of printing."),
    ] = None,
    out: Annotated[Path | None, typer.Option(help="The folder to export to.")] = None,
    min_score: Annotated[float, typer.Option(min=0, max=1, help="Of predictions.")] = 0.25,
) -> None:
    """Print labels or predictions as CSV, or export them for a labelling tool."""
    import pandas as pd

    from dronesift.boxes import NO_TRACK
    from dronesift.common.tables import csv_text
    from dronesift.dataset.exchange import export, load_labels, load_predictions
    from dronesift.labels.placement import COLUMN_TYPES

    if bool(to) != bool(out):
        raise typer.BadParameter("--to and --out go together")
    sides = re.fullmatch(r"([1-9]\d*)[xX]([1-9]\d*)", size or "")
    if size and not sides:
        raise typer.BadParameter("write the size like 1920x1080", param_hint="--size")
    if path.suffix.lower() == ".parquet":
        clips = load_predictions(path, min_score)
    else:
        clips = load_labels(
            path,
            label_settings(label_format, frame_base),
            video,
            (int(sides[1]), int(sides[2])) if sides else None,
        )

    if to and out:
        print(f"Wrote {len(export(clips, to, out))} files to {out}")
        return
    table = pd.concat(
        [
            pd.DataFrame(columns=["clip", *COLUMN_TYPES]),
            *(c.table.assign(clip=c.clip) for c in clips),
        ]
    ).infer_objects()
    table["ignore"] = table["ignore"].astype("Int64").mask(table["label"].isna())
    table["track"] = table["track"].astype("Int64").mask(table["track"] == NO_TRACK)
    sys.stdout.write(csv_text(table.round(3)))
