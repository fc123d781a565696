"""Decide which labels belong to which clip."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path, PurePosixPath, PureWindowsPath

from dronesift.common.errors import DronesiftError, collecting
from dronesift.dataset.catalogue import CATALOGUE
from dronesift.dataset.discovery import Clip, clip_name, walk
from dronesift.dataset.image_index import ImageIndex
from dronesift.labels.model import ClipLabels
from dronesift.labels.pictures import telling
from dronesift.labels.reader import SUFFIXES, read_labels
from dronesift.labels.settings import LabelSettings
from dronesift.video.reader import VIDEO_SUFFIXES

LABEL_ENDING = re.compile(r"[-_. ](labels?|annotations?|gt)$", re.IGNORECASE)


@dataclass(frozen=True)
class Pairing:
    labels: dict[str, list[ClipLabels]]  # by clip; an export may come in parts
    orphans: list[ClipLabels]  # labels whose video is not there
    unread: dict[str, Path]  # clips whose only label file is in no known format
    errors: list[DronesiftError]

    def of(self, clip: str) -> "Pairing":
        """One clip's share, small enough to send to a worker."""
        labels = {clip: self.labels[clip]} if clip in self.labels else {}
        return Pairing(labels, [], {clip: self.unread[clip]} if clip in self.unread else {}, [])


def label_files(path: Path) -> list[Path]:
    """The files that could hold labels: this one, or those at any depth under it."""
    files = [file for _, files in walk(path) for file in files] if path.is_dir() else [path]
    return [
        file for file in files if file.suffix.lower() in SUFFIXES and file.name.lower() != CATALOGUE
    ]


def pair_labels(
    root: Path, files: list[Path], clips: list[Clip], settings: LabelSettings
) -> Pairing:
    """Labels go to their image, to the clip whose name they lie under, or to one that they name."""
    names = _Names(root, [clip.name for clip in clips])
    named_after_a_clip = {path for path in files if names.called(path)}
    found, errors = read_labels(files, settings, named_after_a_clip, ImageIndex(root, clips).take)
    clips_in_source = Counter(labels.source for labels in found)
    of_images = {clip.name for clip in clips if clip.images}
    paired, orphans = defaultdict(list), []
    for labels in found:
        with collecting(errors):
            alone = clips_in_source[labels.source] == 1
            clip = labels.clip if labels.is_paired else names.owner(labels, alone)
            # A picture that is no image of a sequence cannot be a frame of it by its number.
            if clip and (labels.is_paired or not labels.of_pictures or clip not in of_images):
                paired[clip].append(labels)
            elif labels.boxes or labels.checked or labels.all_checked:
                orphans.append(labels)
    unread = {
        clip: path for path in files
        if (clip := names.beside(path)) and clip not in paired and not errors
    }  # fmt: skip
    return Pairing(dict(paired), orphans, unread, errors)


def stated_name(labels: ClipLabels, root: Path) -> str:
    """What to call a clip with no video at hand: what its labels say, or else where they lie."""
    if labels.clip:
        return _without_extension(labels.clip)
    under = labels.source.relative_to(root).parts if labels.source.is_relative_to(root) else ()
    above = telling(map(_without_extension, root.resolve().parts))[-1:]
    parts = telling(map(_without_extension, under)) or above or ["clip"]
    return LABEL_ENDING.sub("", "/".join(parts))


class _Names:
    """Clip names, looked up the ways that people and exports write them."""

    def __init__(self, root: Path, clips: list[str]) -> None:
        self.root = root
        self._exact = {clip.lower(): clip for clip in clips} | {clip: clip for clip in clips}
        self._by_key: dict[tuple[str, ...], list[str]] = defaultdict(list)
        self._by_ending: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for clip in clips:
            key = _key(_without_extension(clip))
            self._by_key[key].append(clip)
            for start in range(len(key) + 1):
                self._by_ending[key[start:]].append(clip)

    def called(self, path: Path) -> str | None:
        """The clip with the stem of this file, folder or zip."""
        spellings = [clip_name(path.relative_to(self.root))]
        if path.suffix.lower() in SUFFIXES | VIDEO_SUFFIXES:
            spellings.append(_without_extension(spellings[0]))
        spellings += [spellings[-1].lower(), LABEL_ENDING.sub("", spellings[-1].lower())]
        return next((self._exact[name] for name in spellings if name in self._exact), None)

    def beside(self, path: Path) -> str | None:
        places = [path, *path.parents][: len(path.relative_to(self.root).parts)]
        return next(filter(None, map(self.called, places)), None)

    def owner(self, labels: ClipLabels, alone: bool) -> str | None:
        """`alone` says that their file or export labels no other clip."""
        if alone and (clip := self.beside(labels.source)):
            return clip
        place = clip_name(labels.source.relative_to(self.root))
        own = _key(LABEL_ENDING.sub("", _without_extension(place)))
        if not labels.clip:
            return self._unique(labels, own)
        stated = _without_extension(clip_name(Path(labels.clip.replace("\\", "/"))))
        from_here = self.root / PurePosixPath(place).parent / stated.lstrip("/")
        if clip := self.called(from_here) or self._exact.get(stated):
            return clip
        key = _key(stated)
        keys = [own + key, own[:-1] + key, key]
        if PureWindowsPath(stated).anchor:  # it starts with folders of the labeller's machine
            keys += [key[start:] for start in range(1, len(key)) if key[start:] in self._by_key]
        if alone and own in self._by_key:  # the video was renamed since, and its labels with it
            keys.append(own)
        return next(filter(None, (self._unique(labels, key) for key in keys)), None)

    def _unique(self, labels: ClipLabels, key: tuple[str, ...]) -> str | None:
        """An empty key tells nothing, so it fits only where there is one clip."""
        clips = (key and self._by_key.get(key)) or self._by_ending.get(key, [])
        if len(clips) > 1 and key:
            raise DronesiftError(
                f"{labels.source}: could belong to {clips[0]} or {clips[1]}. Put it beside its "
                "video, under the same name."
            )
        return clips[0] if len(clips) == 1 else None


def _key(name: str) -> tuple[str, ...]:
    parts = telling(part.removesuffix(".zip") for part in PurePosixPath(name.lower()).parts)
    return tuple(part.replace(" ", "_") for part in parts)  # as upload forms rename files


def _without_extension(name: str) -> str:
    """Also for `yard.mp4.xml`."""
    path = PurePosixPath(name)
    for known in (SUFFIXES, VIDEO_SUFFIXES):
        if path.suffix.lower() in known:
            path = path.with_suffix("")
    return path.as_posix()
