"""`dronesift dataset`: verdicts as footage and labels for the pipeline.

A confirmed track becomes boxes, and a dismissed one boxes of clutter. Whatever else was seen in
their frames is ignored, and every other frame is unlabelled.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dronesift.archive.catalogue import Entry, Leg, Video
from dronesift.archive.groups import look_alikes
from dronesift.archive.identity import places_at
from dronesift.boxes import XYWH
from dronesift.classes import CLUTTER, NOTHING, TARGET
from dronesift.common.errors import DronesiftError, warn
from dronesift.common.files import content_digest, digest, write_json, write_text
from dronesift.common.progress import progress
from dronesift.common.tables import csv_text
from dronesift.review.judged import Judged, judged_folders
from dronesift.video.decoder import UnreadableVideo
from dronesift.video.excerpts import Span, frames_in, merged
from dronesift.video.writer import write_excerpt

FORMAT_VERSION = 1
MANIFEST = ".written.json"
MARGIN_S = 0.6  # a model looks this far round a frame
MAX_CONFIRMED_S, MAX_DISMISSED_S = 20.0, 4.0  # of one event
MAX_ALIKE = 10  # dismissed events of one group
SAME_TIME_S = 0.005
CRF = 12  # too fine to see


def write_dataset(folders: Sequence[Path], out: Path) -> str:
    """Each results folder has a folder in `out`. Returns what was written, in words."""
    labels: Counter[str] = Counter()
    for judged in judged_folders(folders):
        place = judged.results.folder.resolve()
        shelf = _Shelf(out / f"{_plain(place.name)}-{digest(str(place))[:6]}")
        by_video: dict[str, list[tuple[Leg, str]]] = defaultdict(list)
        for entry, label in _chosen(judged):
            labels[label] += 1
            for leg in entry.legs:
                by_video[leg.source].append((leg, label))
        for source, legs in progress(by_video.items(), "excerpts", len(by_video)):
            video = judged.catalogue.videos[source]
            try:
                _write_excerpts(judged, video, legs, shelf)
            except (UnreadableVideo, FileNotFoundError) as error:
                why = getattr(error, "why", "its boxes have gone")
                warn(f"{video.file}: {why}, so its verdicts add nothing new.")
                shelf.spare(_prefix(video))
        shelf.drop_the_rest()
    if not labels[TARGET]:
        warn(
            f"no verdict is {TARGET}, and training needs one. Confirm some, or add labelled clips."
        )
    return f"Wrote {', '.join(f'{n} {label}' for label, n in labels.most_common())} into {out}."


def _chosen(judged: Judged) -> Iterator[tuple[Entry, str]]:
    groups, seen = look_alikes(judged.catalogue), Counter[int]()
    for entry, label in judged.entries():
        seen[groups[entry.id]] += label == NOTHING
        if label != NOTHING or seen[groups[entry.id]] <= MAX_ALIKE:
            yield entry, label


def _write_excerpts(
    judged: Judged, video: Video, legs: list[tuple[Leg, str]], shelf: "_Shelf"
) -> None:
    def span_of(leg: Leg, label: str) -> Span:
        longest_s = MAX_DISMISSED_S if label == NOTHING else MAX_CONFIRMED_S
        return max(leg.start_s - MARGIN_S, 0), min(leg.end_s, leg.start_s + longest_s) + MARGIN_S

    for span in merged(span_of(*each) for each in legs):
        name = f"{_prefix(video)}{1000 * span[0]:.0f}-{1000 * span[1]:.0f}ms"
        frames = frames_in([span], video.path(judged.results.folder), video.stream, video.keyframes)
        if times := write_excerpt(shelf.claim(f"{name}.mp4"), frames, span[0], CRF, "veryfast"):
            boxes = _boxes(judged, video, span)
            # By time, since a live camera's frames are not numbered as its clip's are.
            shown = pd.DataFrame({"time_s": times}).reset_index(names="frame")
            boxes = boxes.drop(columns="frame").sort_values("time_s", kind="stable")
            boxes = pd.merge_asof(
                boxes, shown, "time_s", direction="nearest", tolerance=SAME_TIME_S
            )
            boxes = boxes.dropna(subset="frame").astype({"frame": int})
            table = boxes[["frame", "label", *XYWH, "ignore"]].round(1)
            write_text(shelf.claim(f"{name}.csv"), csv_text(table))
            shelf.record(f"{name}.mp4", f"{name}.csv")


def _boxes(judged: Judged, video: Video, span: Span) -> pd.DataFrame:
    events = [
        (entry, leg, judged.labels.get(entry.id))
        for entry in judged.catalogue.entries.values()
        for leg in entry.legs
        if leg.source == video.source and leg.start_s <= span[1] and leg.end_s >= span[0]
        if entry.current or entry.id in judged.labels
    ]
    within = (pc.field("time_s") >= span[0]) & (pc.field("time_s") <= span[1])
    stored = {}
    for name in {leg.detections for _, leg, _ in events}:
        with (judged.results.state / name).open("rb") as file:
            table = pq.read_table(
                file, columns=["frame", "time_s", "track", "score", *XYWH], filters=within
            )
        stored[name] = table.to_pandas().assign(label=None)
    for _, leg, label in events:
        rows = stored[leg.detections]
        own = (rows["track"] == leg.track) & rows["time_s"].between(leg.start_s, leg.end_s)
        if label:
            rows.loc[own, "label"] = CLUTTER if label == NOTHING else label
    seen = pd.concat(stored.values(), ignore_index=True)
    sure = seen.dropna(subset="label")
    frames = sure[["frame", "time_s"]].drop_duplicates("frame")
    doubtful = [seen[seen["label"].isna() & seen["frame"].isin(frames["frame"])]]
    for entry, leg, label in events:  # where a flight has a gap, it is still there
        rows = stored[leg.detections]
        boxed = frames["frame"].isin(rows["frame"][rows["track"] == leg.track])
        gaps = frames[
            frames["time_s"].between(leg.start_s, leg.end_s) & ~boxed & (label != NOTHING)
        ]
        x, y = (places_at(gaps["time_s"].to_numpy() + leg.offset_s, entry) - entry.size).T
        doubtful.append(gaps.assign(x=x, y=y, w=2 * entry.size, h=2 * entry.size))
    ignored = pd.concat(doubtful).assign(label=TARGET, ignore=1)
    return pd.concat([sure.assign(ignore=0), ignored]).astype(
        dict.fromkeys([*XYWH, "time_s"], np.float64)
    )


def _plain(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", name)[:40]


def _prefix(video: Video) -> str:
    return f"{_plain(PurePosixPath(video.file).stem)}-{digest(video.source)[:6]}-"


class _Shelf:
    """A folder in which it replaces or removes only what is as it wrote it."""

    def __init__(self, folder: Path) -> None:
        self.folder, manifest = folder, folder / MANIFEST
        stored = json.loads(manifest.read_bytes()) if manifest.exists() else {"files": {}}
        if stored.get("format_version", 0) > FORMAT_VERSION:
            raise DronesiftError(f"{folder}: written by a newer dronesift. Upgrade to go on.")
        self._written: dict[str, str | None] = stored["files"]  # None while it is being written
        self._wanted: set[str] = set()

    def claim(self, name: str) -> Path:
        if not self._is_ours(name):
            raise DronesiftError(
                f"{self.folder / name}: has been edited. Move it and its clip to another folder of "
                "the dataset, or give another --out."
            )
        self._written[name] = None
        self._save()
        return self.folder / name

    def record(self, *names: str) -> None:
        self._written |= {name: content_digest([self.folder / name]) for name in names}
        self._wanted.update(names)
        self._save()

    def spare(self, prefix: str) -> None:
        self._wanted.update(name for name in self._written if name.startswith(prefix))

    def drop_the_rest(self) -> None:
        """They are of verdicts that have been taken back."""
        for stem in {Path(name).stem for name in self._written.keys() - self._wanted}:
            names = f"{stem}.mp4", f"{stem}.csv"
            for name in names if all(map(self._is_ours, names)) else ():
                (self.folder / name).unlink(missing_ok=True)
                self._written.pop(name, None)
        self._save()

    def _is_ours(self, name: str) -> bool:
        path = self.folder / name
        return not path.exists() or self._written.get(name, "") in (None, content_digest([path]))

    def _save(self) -> None:
        write_json(
            self.folder / MANIFEST, {"format_version": FORMAT_VERSION, "files": self._written}
        )
