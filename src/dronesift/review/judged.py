"""The events of some results folders that have a verdict."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from dronesift.archive.catalogue import Catalogue, Entry
from dronesift.archive.results import Results, scanned_folder
from dronesift.classes import UNKNOWN
from dronesift.common.errors import DronesiftError, warn


class Judged(NamedTuple):
    results: Results
    catalogue: Catalogue
    labels: dict[str, str]  # by event id. `unknown` teaches nothing, and is left out

    def entries(self) -> Iterator[tuple[Entry, str]]:
        known = self.catalogue.entries.values()
        return ((entry, self.labels[entry.id]) for entry in known if entry.id in self.labels)


def judged_folders(folders: Sequence[Path]) -> list[Judged]:
    judged = [_judged(scanned_folder(folder)) for folder in folders]
    if not any(each.labels for each in judged):
        raise DronesiftError(
            f"{folders[0]}: no event has a verdict yet. Judge some with `dronesift review`."
        )
    return judged


def _judged(results: Results) -> Judged:
    catalogue, verdicts = results.read_catalogue(), results.verdicts()
    labels = {
        n: v.label
        for n, v in verdicts.read(catalogue.classes).items()
        if v.label not in ("", UNKNOWN)
    }
    if strangers := sorted(labels.keys() - catalogue.entries.keys()):
        warn(
            f"{verdicts.path}: {len(strangers)} of its ids are of no event here, such as "
            f"{strangers[0]!r}. Copy ids from the `id` column of events.csv."
        )
    return Judged(results, catalogue, {n: labels[n] for n in labels if n in catalogue.entries})
