"""Labels go to the image file of their name, before any name is read as a frame's number."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from dronesift.common.errors import DronesiftError
from dronesift.dataset.discovery import Clip, clip_name
from dronesift.labels.model import ClipLabels
from dronesift.labels.pictures import Picture, Pictures, telling
from dronesift.labels.reader import SUFFIXES
from dronesift.video.images import frame_name


class ImageIndex:
    def __init__(self, root: Path, clips: Iterable[Clip]) -> None:
        self._root = root
        self._by_stem: dict[str, list[tuple[Clip, int]]] = defaultdict(list)
        self._videos: set[str] = set()
        for clip in clips:
            if not clip.images:
                self._videos.add(clip.path.stem.lower())
            for frame, image in enumerate(clip.images):
                self._by_stem[_plain(image.stem)].append((clip, frame))

    def take(self, export: Pictures) -> list[ClipLabels]:
        """The labels of its pictures that are image files. The others stay in `export`."""
        clips: dict[str, ClipLabels] = {}
        others = []
        for picture in export.pictures:
            if not (found := self._image_of(export.source, picture)):
                others.append(picture)
                continue
            clip, frame = found
            if clip.name not in clips:
                clips[clip.name] = replace(export.labels(clip.name), is_paired=True)
            export.add(clips[clip.name], frame, picture)
        export.pictures = others
        return list(clips.values())

    def _image_of(self, source: Path, picture: Picture) -> tuple[Clip, int] | None:
        path = picture.path
        if not (candidates := self._by_stem.get(_plain(path.name))):
            return None
        place = source.relative_to(self._root)
        if place.suffix.lower() in SUFFIXES:
            folders, place = place.parent.parts, place.with_suffix("")
        else:
            folders = place.parts
        words = {part.lower() for part in (*place.parts, *path.parent.parts)}
        words |= {word for part in words for word in re.split(r"[-_.]", part)}  # instances_val
        stated = {
            part.lower() for part in telling((*folders, *(() if path.root else path.parent.parts)))
        }
        # A name like 0001 could be in any folder, or be a frame of any video.
        is_generic = not telling([(frame_name(path.name) or (path.name,))[0]])
        if is_generic and words & self._videos:
            return None
        ranked = defaultdict(list)
        for clip, frame in candidates:
            own = [part.lower() for part in clip.images[frame].relative_to(self._root).parts[:-1]]
            if not (is_generic and stated and telling(own) and not words & set(telling(own))):
                ranked[len(words & set(own)), -len(set(telling(own)) - words)].append((clip, frame))
        best = ranked[max(ranked)] if ranked else [None]
        if len(best) > 1:
            first, second = (clip.images[frame] for clip, frame in ranked[max(ranked)][:2])
            raise DronesiftError(
                f"{source}: {picture.name!r} could be {first} or {second}. Put the labels beside "
                "their images."
            )
        return best[0]


def _plain(stem: str) -> str:
    return clip_name(Path(stem)).lower().replace(" ", "_")  # as upload forms rename files
