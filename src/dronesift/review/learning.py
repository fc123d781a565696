"""`dronesift learn`: a model whose classifier has been adapted to a site's verdicts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from dronesift.archive.catalogue import unpacked
from dronesift.boxes import Array
from dronesift.classes import NOTHING, TARGET
from dronesift.common.errors import DronesiftError, warn
from dronesift.common.files import digest
from dronesift.models.card import StoredModel, load_model
from dronesift.review.judged import Judged, judged_folders
from dronesift.tracking.adaptation import FORGIVEN, Adapter, Examples, Marks

FOLDS = 4
MAX_PER_LABEL = 300  # verdicts, spread evenly over all. It bounds the time and the file's size
TAUGHT = "taught", "taught_classes", "taught_events"  # the tensors of its `Examples`


@dataclass(frozen=True)
class Lesson:
    model: StoredModel
    verdicts: Counter[str]  # that it was taught, by label
    held_out: tuple[Marks, Marks]  # before and after, on the verdicts that are new to the model
    reference: tuple[Marks, Marks]

    @property
    def fault(self) -> str | None:
        if self.held_out[1].is_worse_than(self.held_out[0]):
            return "it does worse on the verdicts that it was not shown"
        if self.reference[1].is_worse_than(self.reference[0], FORGIVEN):
            return "it forgets too much of what it knew"
        return None


def learn(folders: Sequence[Path], model_file: Path | None = None) -> Lesson:
    """It starts from `model_file`, or from the model that scanned the first folder."""
    judged = judged_folders(folders)
    model = _teachable(model_file or judged[0].results.model, model_file or folders[0])
    classes, rules = model.card.classes, model.card.search.events
    adapter = Adapter(model.classifier, classes.index(TARGET), rules.unknown_chance)
    site, before = _examples(judged, model), model.classifier["head"]

    # A model remembers its lessons, so that teaching it a second site does not undo the first.
    earlier = taught_to(model) or site.where(np.zeros(0, int))
    known = set(zip(earlier.tracks.tolist(), earlier.classes.tolist(), strict=True))
    is_new = np.array(
        [
            each not in known
            for each in zip(site.tracks.tolist(), site.classes.tolist(), strict=True)
        ]
    )
    here = [_number(name) for each in judged for name in each.catalogue.entries]
    everything = earlier.where(~np.isin(earlier.tracks, here)).joined(site)

    head, strength = adapter.adapted(everything)
    new, after = site.where(is_new), np.zeros(len(Marks._fields), int)
    for fold in _folds(new):
        others = everything.where(~np.isin(everything.tracks, fold.tracks))
        after += adapter.marks(adapter.fitted(others, strength), fold)

    tensors = {"head": head, "trained_head": adapter.trained.astype(np.float32)}
    tensors |= dict(zip(TAUGHT, everything, strict=True))
    labels = np.array([*classes, NOTHING])[site.classes[np.unique(site.tracks, True)[1]]]
    return Lesson(
        replace(model, classifier=model.classifier | tensors),
        Counter(labels.tolist()),
        (adapter.marks(before, new), Marks(*after.tolist())),
        (adapter.marks(adapter.trained, adapter.reference), adapter.marks(head, adapter.reference)),
    )


def taught_to(model: StoredModel) -> Examples | None:
    tensors = model.classifier
    return Examples(*(tensors[name] for name in TAUGHT)) if TAUGHT[0] in tensors else None


def save(lesson: Lesson, out: Path) -> None:
    """It replaces only an earlier result of the same verdicts."""
    if fault := lesson.fault:
        raise DronesiftError(
            f"{out}: not written, since {fault}. Look for slips among the verdicts, or judge more."
        )
    if out.exists():
        old, new = taught_to(load_model(out)), taught_to(lesson.model)
        if not (old and new and np.isin(old.tracks, new.tracks).any()):
            raise DronesiftError(f"{out}: is another model. Give --out a new name.")
    lesson.model.save(out)


def _teachable(path: Path, place: Path) -> StoredModel:
    model = load_model(path) if path.exists() or path == place else None
    if not model or "reference" not in model.classifier:
        raise DronesiftError(
            f"{place}: the model has no track classifier to adapt. Scan with the shipped model, "
            "or with one that has a `classifier` in its params."
        )
    return model


def _examples(judged: Sequence[Judged], model: StoredModel) -> Examples:
    numbers = {name: n for n, name in enumerate((*model.card.classes, NOTHING))}
    given = {entry.id: (entry, label) for each in judged for entry, label in each.entries()}
    usable = [
        (entry, numbers[label])
        for entry, label in given.values()
        if entry.impressions and entry.network == model.features_digest and label in numbers
    ]
    why = "its classifier has not seen them. Scan again with it, or use `dronesift dataset`."
    if not usable:
        raise DronesiftError(f"{judged[0].results.folder}: no judged event can teach it: {why}")
    if len(usable) < len(given):
        warn(f"{len(given) - len(usable)} of the judged events cannot teach it: {why}")
    rows = []
    for number in numbers.values():
        alike = [entry for entry, each in usable if each == number]
        for position in np.linspace(0, len(alike) - 1, min(len(alike), MAX_PER_LABEL)):
            entry = alike[round(position)]
            rows += [(row, number, _number(entry.id)) for row in unpacked(entry.impressions)]
    impressions, classes, tracks = map(np.array, zip(*rows, strict=True))
    return Examples(impressions.astype(np.float16), classes, tracks)


def _number(event: str) -> int:
    return int(digest(event)[:15], 16)


def _folds(site: Examples) -> list[Examples]:
    """Each has a stretch of each label's events, since neighbours in time are much alike."""
    fold_of: dict[int, int] = {}
    for number in np.unique(site.classes):
        tracks = list(dict.fromkeys(site.tracks[site.classes == number].tolist()))
        fold_of |= {track: FOLDS * n // len(tracks) for n, track in enumerate(tracks)}
    folds: Array = np.array([fold_of[track] for track in site.tracks.tolist()])
    return [site.where(folds == fold) for fold in np.unique(folds)]
