"""A scan's output folder. It replaces a file only if that is as the scan itself wrote it."""

import json
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from filelock import FileLock, Timeout

from dronesift.archive.catalogue import Catalogue
from dronesift.archive.outcome import NOT_SCANNED, Outcome
from dronesift.archive.pieces import Pieces
from dronesift.archive.recordings import FORMAT_VERSION, Recording
from dronesift.archive.verdicts import Verdicts
from dronesift.common.errors import DronesiftError
from dronesift.common.files import content_digest, digest, replacing, write_json, write_text
from dronesift.events.event import Event
from dronesift.report.portraits import picture_files

STATE = ".scan"
OUTPUTS = ("summary.json", "report.html", "events.csv", "detections.parquet")
KEY = re.compile(r"([0-9a-f]{20})-[0-9a-f]{8}(?![0-9a-f])")


def written_by_a_scan(file: Path) -> bool:
    """Results may lie inside the archive. A scan's own clips are not footage."""
    if file.name in OUTPUTS:
        return (file.parent / STATE).is_dir()
    keys = KEY.findall(file.name) if file.parent.name in ("clips", "annotated", "pictures") else []
    return any(source in _sources_in(file.parents[1] / STATE) for source in keys)


def _sources_in(state: Path) -> frozenset[str]:
    return _listed(state, state.stat().st_mtime_ns) if state.is_dir() else frozenset()


@lru_cache(16)
def _listed(state: Path, changed_ns: int) -> frozenset[str]:
    return frozenset(key[1] for path in state.glob("*.json") if (key := KEY.match(path.name)))


def _stem(recording: Recording) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", recording.path.stem)[:60]


class Results:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self.state = self.folder / STATE
        self._manifest = self.state / "written.json"
        self.catalogue, self.missed = self.state / "catalogue.jsonl", self.state / "missed.jsonl"
        self.model = self.state / "model.safetensors"  # a copy of the latest scan's
        self.masks = self.folder / "ignore.json"

    def verdicts(self) -> Verdicts:
        return Verdicts(self.folder / "verdicts.csv", self.state / "verdicts.lock")

    def read_catalogue(self, raised: Catalogue | None = None) -> Catalogue:
        """With the drones that people found and the scan did not."""
        catalogue, missed = raised or Catalogue.read(self.catalogue), Catalogue.read(self.missed)
        catalogue = replace(
            catalogue,
            videos=dict(catalogue.videos),
            entries=dict(catalogue.entries),
            gaps=dict(catalogue.gaps),
        )
        catalogue.add(*(v for v in missed.videos.values() if v.source not in catalogue.videos))
        catalogue.add(*(e for e in missed.entries.values() if e.id not in catalogue.entries))
        return catalogue

    @contextmanager
    def claimed(self, live: bool = False) -> Iterator[None]:
        was_live = (self.state / "watch.json").exists()
        if live != was_live and (was_live or self._manifest.exists()):
            raise DronesiftError(
                f"{self.folder}: has the results of `{'watch' if was_live else 'scan'}`, which "
                "these would replace. Give another --out."
            )
        for name in OUTPUTS:
            self._check_is_ours(name)
        self.state.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.state / "lock").acquire(blocking=False)
        except Timeout as error:
            raise DronesiftError(
                f"{self.folder}: another scan or watch is using it. Give another --out."
            ) from error
        with lock:
            yield

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """Yields a scratch path, which becomes one of `OUTPUTS`."""
        with replacing(self.folder / name) as scratch:
            yield scratch
            self._check_is_ours(name)
            # Before the rename, and with the old digest too, so that a kill disowns neither.
            written = self._written()
            files = [path for path in (self.folder / name, scratch) if path.exists()]
            written[name] = [content_digest([path]) for path in files]
            write_json(self._manifest, {"format_version": FORMAT_VERSION, "files": written})

    def _written(self) -> dict[str, list[str]]:
        if not self._manifest.exists():
            return {}
        manifest = json.loads(self._manifest.read_bytes())
        if manifest["format_version"] > FORMAT_VERSION:
            raise DronesiftError(f"{self.folder}: written by a newer dronesift. Upgrade to go on.")
        return manifest["files"]

    def _check_is_ours(self, name: str) -> None:
        path, ours = self.folder / name, self._written().get(name, [])
        if path.exists() and not (path.is_file() and content_digest([path]) in ours):
            raise DronesiftError(
                f"{path}: no scan wrote this, or it has been edited since. Move it, or give "
                "another --out."
            )

    def detections(self, recording: Recording) -> Path:
        return self.state / f"{recording.key}-{digest(recording.mask_names)[:8]}.parquet"

    def pieces(self, recording: Recording) -> Pieces:
        return Pieces(self.state / "pieces" / recording.key)

    def clip(self, recording: Recording, event: Event) -> Path:
        return self.folder / f"clips/{_stem(recording)}-{recording.key}-{event.id}.mp4"

    def annotated(self, recording: Recording, events_key: str) -> Path:
        return self.folder / f"annotated/{_stem(recording)}-{recording.key}-{events_key[:8]}.mp4"

    def keep(self, recording: Recording, outcome: Outcome) -> None:
        """This file comes last: it is what marks a recording as done."""
        write_text(self.state / f"{recording.key}.json", outcome.model_dump_json())

    def outcome(self, recording: Recording) -> Outcome:
        path = self.state / f"{recording.key}.json"
        if not path.exists():
            return NOT_SCANNED
        outcome = Outcome.model_validate_json(path.read_bytes())
        # A new mask only hides more. Taking one away leaves a place that was never searched.
        return outcome if set(outcome.masks) <= set(recording.mask_names) else NOT_SCANNED

    def forget(self, recording: Recording) -> None:
        (self.state / f"{recording.key}.json").unlink(missing_ok=True)

    def finished_keys(self) -> list[str]:
        return [path.stem for path in self.state.glob("*.json")]

    def started_keys(self) -> list[str]:
        return [path.name for path in self.state.glob("pieces/*")]

    def left_out(self, recordings: Iterable[Recording]) -> int:
        """How many others an earlier scan searched."""
        return len(_sources_in(self.state) - {recording.source for recording in recordings})

    def tidy(self, recordings: list[Recording], catalogue: Catalogue) -> None:
        """Drop what other settings or an older file gave for these, and a killed run's scraps."""
        current = {recording.source: recording.key for recording in recordings}
        entries = catalogue.entries.values()
        wanted = {leg.detections for entry in entries for leg in entry.legs}
        wanted |= {Path(file).name for entry in entries for file in picture_files(entry.take)}
        for pattern in (f"{STATE}/*", f"{STATE}/pieces/*", "pictures/*"):
            for path in self.folder.glob(pattern):
                key = KEY.match(path.name)
                if key and current.get(key[1], key[0]) != key[0] and path.name not in wanted:
                    shutil.rmtree(path) if path.is_dir() else path.unlink()
        for path in [*self.folder.glob(".*.partial"), *self.folder.glob("*/.*.partial")]:
            if KEY.search(path.name) or path.name[1:].startswith(OUTPUTS):
                path.unlink()


def scanned_folder(folder: Path) -> Results:
    """For commands that read results."""
    if not (results := Results(folder)).catalogue.exists():
        older = (folder / "events.csv").exists()
        why = "an older dronesift wrote it" if older else "holds no results"
        raise DronesiftError(f"{folder}: {why}. Run `dronesift scan` with it as --out.")
    return results
