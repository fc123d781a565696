"""Labels and predictions on their own, away from a dataset: read them, and export them."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa

from dronesift.boxes import NO_TRACK, XYWH
from dronesift.common.errors import DronesiftError, warn
from dronesift.common.files import write_text
from dronesift.dataset.discovery import clip_name, clips_under
from dronesift.dataset.image_index import ImageIndex
from dronesift.dataset.labelling import condensed
from dronesift.dataset.pairing import label_files, stated_name
from dronesift.labels.export import WRITERS, StatedSize
from dronesift.labels.model import ClipLabels
from dronesift.labels.placement import COLUMN_TYPES, place_all
from dronesift.labels.reader import read_labels, unrecognised
from dronesift.labels.settings import LabelSettings
from dronesift.tracking.linking import linked
from dronesift.video.images import ASSUMED_FPS
from dronesift.video.reader import read_info


@dataclass(frozen=True)
class ClipTable:
    clip: str
    table: pd.DataFrame
    size: StatedSize
    length: int | None = None  # in frames


def load_labels(
    path: Path, settings: LabelSettings, video: Path | None = None, size: StatedSize = None
) -> list[ClipTable]:
    """A label file, folder or zip in any format. With a video, only that video's labels."""
    if not path.exists():
        raise DronesiftError(
            f"{path}: no such file or folder. Give a label file, an export's folder or its zip."
        )
    of_images = (
        {} if video or path.is_file() else {c.name: c for c in clips_under(path) if c.images}
    )
    index = ImageIndex(path, of_images.values())
    found, errors = read_labels(label_files(path), settings, {path}, index.take)
    if errors or not found:
        raise errors[0] if errors else unrecognised(path)
    clips: dict[str, list[ClipLabels]] = {}
    for labels in found:
        clips.setdefault(
            str(labels.clip) if labels.is_paired else stated_name(labels, path), []
        ).append(labels)
    info = None
    if video:
        info, name = read_info(video), clip_name(Path(video.stem))
        own = [
            parts
            for clip, parts in clips.items()
            if len(clips) == 1 or Path(clip).name.lower() == name.lower()
        ]
        if len(own) != 1:
            raise DronesiftError(
                f"{path}: labels {len(clips)} clips, and {len(own)} are named {name!r}. Leave "
                "--video out, or give one clip's labels."
            )
        clips = {name: own[0]}
    tables, notes = [], []
    for clip, parts in clips.items():
        seen = read_info(path, of_images[clip].images) if parts[0].is_paired else info
        table, own_notes, _ = place_all(clip, parts, seen, settings, size)
        notes += own_notes
        stated = (seen.width, seen.height) if seen else size or parts[0].size
        tables.append(ClipTable(clip, table, stated, seen.frames if seen else None))
    for note in condensed(notes):
        warn(note)
    return tables


def load_predictions(path: Path, min_score: float) -> list[ClipTable]:
    """None of their frames is empty: finding nothing does not show that nothing is there."""
    try:
        found = pd.read_parquet(path)
        found = found.assign(ignore=False, track=found.get("track", NO_TRACK))
        found = found[found["score"] >= min_score].astype(COLUMN_TYPES)
        columns = [*COLUMN_TYPES, "score", *found.columns.intersection(["event"])]
        by_clip = found.groupby(["clip", "width", "height"])
    except (pa.ArrowException, KeyError) as error:
        raise DronesiftError(
            f"{path}: not a table of predictions. Give a scan's, or one from data/predictions/."
        ) from error
    tables = []
    for (clip, width, height), rows in by_clip:
        # An object has a row for each class that it may be.
        rows = rows.sort_values(["frame", "score"], ascending=[True, False], kind="stable")
        rows = rows[~rows.duplicated(["frame", "track", *XYWH])]
        if "event" in rows:
            rows = rows.astype({"event": "Int64"})
        tables.append(ClipTable(clip, rows[columns], (int(width), int(height))))
    return tables


def export(clips: list[ClipTable], to: str, out: Path) -> list[Path]:
    """Writes nothing if any file is already there: it could be somebody's labels."""
    files: dict[Path, str] = {}
    for clip in clips:
        if len(clip.table):
            name = "/".join(
                part for part in clip.clip.replace("\\", "/").split("/") if part.strip(".")
            )
            written = WRITERS[to](name or "clip", with_tracks(clip), clip.size, clip.length)
            files |= {out / path: text for path, text in written.items()}
    if taken := [path for path in files if path.exists()]:
        raise DronesiftError(f"{taken[0]}: already there. Give --out an empty folder.")
    for path, text in files.items():
        write_text(path, text)
    return list(files)


def with_tracks(clip: ClipTable) -> pd.DataFrame:
    """Tracks that the table already has are kept, unless one of them is in a frame twice."""
    table = clip.table.reset_index(drop=True)
    boxes = table.dropna(subset="label")
    if (boxes["track"] != NO_TRACK).all() and not boxes.duplicated(["frame", "track"]).any():
        return table
    # Label files have no times. However far apart they are, the labelled frames follow each other.
    times = table["frame"].rank(method="dense")[boxes.index].to_numpy() / ASSUMED_FPS
    table.loc[boxes.index, "track"] = linked(boxes, times, clip.size)
    return table
