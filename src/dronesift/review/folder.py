"""A results folder as `review` works on it. Scans and other tabs may change it at any time."""

import glob
import json
import threading
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any, Literal

import pandas as pd
from filelock import FileLock

from dronesift.archive.catalogue import COLUMNS, Catalogue, Video
from dronesift.archive.masks import drawn_masks, write_masks
from dronesift.archive.page import page_data, verdict_data
from dronesift.archive.results import scanned_folder
from dronesift.archive.verdicts import Change, Verdict
from dronesift.classes import ALARMS, NOTHING, TARGET, UNKNOWN
from dronesift.common.errors import DronesiftError
from dronesift.common.files import digest, stamp_of
from dronesift.events.zones import Mask, Polygon, hidden_share
from dronesift.review.missed import missed_drone

Scope = Literal["camera", "folder", "file"]


class Folder:
    def __init__(self, path: Path) -> None:
        self.results = scanned_folder(path)
        self._verdicts, self._lock = self.results.verdicts(), threading.RLock()
        self._read_at = ""
        self.verdicts()

    def revision(self) -> dict[str, str]:
        results = self.results
        return {
            "events": digest(stamp_of(results.catalogue), stamp_of(results.missed)),
            "verdicts": digest(stamp_of(self._verdicts.path)),
            "summary": digest(stamp_of(results.folder / "summary.json")),
        }

    @property
    def catalogue(self) -> Catalogue:
        with self._lock:
            if (revision := self.revision()["events"]) != self._read_at:
                self._catalogue = self.results.read_catalogue()
                self._page, self._read_at = page_data(self._catalogue), revision
            return self._catalogue

    def page(self) -> dict[str, Any]:
        with self._lock:
            return self._page if self.catalogue else {}

    def summary(self) -> dict[str, Any]:
        return json.loads((self.results.folder / "summary.json").read_bytes())

    def video(self, source: str) -> Video:
        if source not in (videos := self.catalogue.videos):
            raise DronesiftError("That video is no longer in these results. Reload the page.")
        return videos[source]

    def verdicts(self) -> dict[str, Verdict]:
        with self._lock:
            return verdict_data(self._verdicts.read(self.catalogue.classes))

    def judge(self, wanted: Sequence[tuple[str, Verdict, str]]) -> None:
        """Each is an event's id, its new verdict, and the label that it is thought to have."""
        catalogue, changes = self.catalogue, {}
        for name, verdict, was in wanted:
            if not (entry := catalogue.entries.get(name)):
                raise DronesiftError(f"{name} is no longer in these results.")
            if verdict.label not in (*catalogue.classes, UNKNOWN, NOTHING, ""):
                raise DronesiftError(f"{verdict.label!r} is not a label here.")
            place = dict(zip(("start_s", "x", "y"), entry.path[0], strict=True))
            changes[name] = Change(verdict, was, {"file": catalogue.video_of(entry).file} | place)
        with self._lock:
            self._verdicts.change(changes)

    def mark_missed(self, source: str, time_s: float, x: float, y: float) -> str:
        """Returns the new event's id."""
        video = self.video(source)
        entry = missed_drone(self.results, video, time_s, (x, y))
        with self._lock:
            Catalogue(self.catalogue.classes).append(self.results.missed, video, entry)
            self.judge([(entry.id, Verdict(TARGET), self._verdicts.labels().get(entry.id, ""))])
        return entry.id

    def confirmed(self) -> pd.DataFrame:
        """For an incident log. `label` is the verdict."""
        catalogue = self.catalogue
        rows = [
            catalogue.row(entry)
            | {"label": label, "model_label": entry.label * entry.current, "note": note}
            for name, (label, note) in self.verdicts().items()
            if label in ALARMS and (entry := catalogue.entries.get(name))
        ]
        columns = [name for name in COLUMNS if name not in ("event", "clip")]
        table = pd.DataFrame(rows, columns=[*columns, "model_label", "note"])
        return table.sort_values(["start_time", "file", "start_s"])

    def masks_of(self, source: str) -> list[Mask]:
        video = self.video(source)
        return [
            mask for mask in drawn_masks(self.results) if mask.polygon and _applies(mask, video)
        ]

    def add_mask(self, source: str, scope: Scope, polygon: Polygon) -> None:
        video = self.video(source)
        folder = str(PurePosixPath(video.file).parent)
        where: dict[str, Any] = {
            "camera": {"camera": video.camera},
            "folder": {
                "files": "*" if folder == "." else f"{glob.escape(folder)}/*",
                "camera": video.camera,
            },
            "file": {"files": glob.escape(video.file)},
        }["camera" if self.catalogue.live else scope]  # a live clip is never searched again
        mask = Mask(**where, stream=video.stream, size=video.size, polygon=polygon)
        with FileLock(self.results.state / "masks.lock"):
            if hidden_share((*self.masks_of(source), mask), video.size) == 1:
                raise DronesiftError("That would hide the whole picture. Draw it smaller.")
            write_masks(self.results.masks, [*drawn_masks(self.results), mask])

    def remove_mask(self, mask: Mask) -> None:
        with FileLock(self.results.state / "masks.lock"):
            write_masks(self.results.masks, [m for m in drawn_masks(self.results) if m != mask])


def _applies(mask: Mask, video: Video) -> bool:
    its_picture = mask.stream in (None, video.stream) and mask.size in (None, video.size)
    return its_picture and mask.covers(video.file, video.camera)
