"""The one tracker. It takes any detector's output, or labels, and gives each object a number."""

import math
from collections.abc import Iterator
from itertools import count

import numpy as np

from dronesift.boxes import Array, Size
from dronesift.classes import TARGET
from dronesift.detections import Detections
from dronesift.tracking.association import associate
from dronesift.tracking.marks import ClutterMap
from dronesift.tracking.settings import TrackerSettings
from dronesift.tracking.track import Sighting, Track
from dronesift.video.window import STILL_CAMERA, Offset

FADE_S, MAX_FADE = 0.2, 0.7  # how soon a missed track is given up: by time, and at most by a frame
SETTLED_S, MAX_COAST = 0.8, 0.25  # for a track to coast: its age, and its step in object sizes
MAX_REACH = 1.0  # object sizes, by which doubt widens the place to look


class Tracker:
    def __init__(
        self, picture: Size, settings: TrackerSettings, numbers: Iterator[int] | None = None
    ) -> None:
        self.picture, self.settings, self._numbers = picture, settings, numbers or count()
        self.tracks: list[Track] = []
        self.marks = ClutterMap()
        self._searched_s = -math.inf
        self._target: int | None = None  # among the classes

    def expected(self, time_s: float, camera: Offset = STILL_CAMERA) -> Array:
        """Boxes in the picture, for a detector that does not look everywhere."""
        boxes = []
        for track in self._followed(time_s):
            if not self._is_resting(track, time_s):
                x, y, variance = track.expected(time_s)
                doubt = min(max(math.sqrt(variance) - 3 * track.noise, 0), MAX_REACH * track.size)
                if track.repeating:  # if it moves on after all, that is a change in the picture
                    x, y, doubt = track.last.x, track.last.y, 0
                side = track.size + 2 * doubt
                boxes.append((x - camera[0] - side / 2, y - camera[1] - side / 2, side, side))
        return np.array(boxes).reshape(-1, 4)

    def coast(self, time_s: float) -> bool:
        """Carry the tracks over a frame, if it can do without a search, and say whether it can.

        At 25 frames a second or more, most can: while all that is followed is slow, and what it is
        sure of has settled.
        """
        since_s = time_s - self._searched_s

        def can_wait(track: Track) -> bool:
            step = track.motion.speed * since_s / track.size
            if not self._is_sure(track, track.strength):
                return track.sightings > 2 and step < 2 * MAX_COAST
            return not track.misses and time_s - track.start_s > SETTLED_S and step < MAX_COAST

        if since_s > self.settings.coast_s or not all(map(can_wait, self._followed(time_s))):
            return False
        for track in self.tracks:
            if not track.misses:
                track.coast(time_s)
        return True

    @property
    def is_crowded(self) -> bool:
        return len(self.tracks) + len(self.marks) >= self.settings.crowd

    def worth_tracking(
        self, found: Detections, time_s: float, camera: Offset, expected: Array
    ) -> Detections:
        """Without known marks, nor what is faint in a crowd, unless a track is expected there."""
        if not (found and (len(self.marks) or self.is_crowded)):
            return found
        centres = found.centres
        dull = self.marks.holds(centres + camera, time_s)
        if self.is_crowded:
            dull |= found.objectness < self.settings.glance_objectness
        low, high = expected[:, :2], expected[:, :2] + expected[:, 2:]
        within: Array = np.any(np.all((centres[:, None] >= low) & (centres[:, None] <= high), 2), 1)
        return found[~dull | within]

    def retire(self, among_marks: list[Track], named: list[Track]) -> None:
        """In a crowd, what looks fixed goes on the map if it is clutter or among marks."""
        if not self.is_crowded:
            return
        limit = self.settings.glance_objectness
        marks = [
            track
            for track in named
            if track.looks_fixed and not self._matters(track)
            if track in among_marks or track.strength * track.appearance.promise < limit
        ]
        if marks:
            self.marks.add(marks)
            self.tracks = [track for track in self.tracks if track not in marks]

    def update(
        self,
        time_s: float,
        detections: Detections,
        camera: Offset = STILL_CAMERA,
        looked_everywhere: bool = True,
    ) -> list[Track]:
        """The track of each detection. Call it for each frame that was searched, in order."""
        classes, self._searched_s = detections.classes, time_s
        self._target = classes.index(TARGET) if TARGET in classes else None
        gap_s, is_crowded = self.settings.max_gap_s, self.is_crowded
        self.tracks = [
            track
            for track in self.tracks
            if time_s - track.last.time_s <= gap_s
            and not (is_crowded and track.missed_s(time_s) > FADE_S and not self._matters(track))
        ]
        sightings = _sightings(time_s, detections, camera)
        pairs = associate(self.tracks, sightings, self.picture)
        continued = set(pairs.values())
        for position, track in enumerate(self.tracks):
            if position in continued:
                track.looked_s = time_s
            elif not looked_everywhere and self._is_resting(track, time_s):
                track.extend(track.last._replace(time_s=time_s))
            else:
                track.miss()
        found = []
        for row, sighting in enumerate(sightings):
            if row in pairs:
                (track := self.tracks[pairs[row]]).extend(sighting)
            else:
                track = Track(next(self._numbers), sighting, self.picture, self.settings)
                self.tracks.append(track)
            found.append(track)
        return found

    def _followed(self, time_s: float) -> list[Track]:
        """What is faint or taken for clutter is followed only where that is cheap: while it is
        new, and while it rests. The gate would never notice it creeping along."""
        settings, followed, new = self.settings, [], []
        for track in self.tracks:
            missed_s = track.missed_s(time_s)
            there = track.strength * max(math.exp(-missed_s / FADE_S), MAX_FADE**track.misses)
            # In a busy place the gate will be slow to find a lost drone again.
            if track.was_sure and track.appearance.like_target and missed_s < settings.pursue_s:
                there = track.strength
            if there < settings.glance_objectness:
                continue
            if self._is_sure(track, there):
                track.was_sure = True
                followed.append(track)
            elif track.is_still or track.appearance.like_target:
                followed.append(track)
            elif self._is_on_trial(track, there):
                new.append((there * track.appearance.promise, track))
        if self.is_crowded:
            new.sort(key=lambda each: -each[0])
            new = [
                each
                for each in new[: settings.max_glances]
                if each[0] >= settings.glance_objectness
            ]
        return followed + [track for _, track in new]

    def _is_on_trial(self, track: Track, there: float) -> bool:
        """A new track is followed briefly, and a promising one until it can have moved."""
        seen, settings, now_s = track.appearance, self.settings, track.last.time_s
        promising = seen.fixedness > 0 and there * seen.promise >= 2 * settings.glance_objectness
        is_new = now_s - track.start_s < settings.confirm_s
        return is_new or (promising and now_s - track.found_s < settings.trial_s)

    def _matters(self, track: Track) -> bool:
        return track.was_sure or self._is_sure(track, track.strength)

    def _is_sure(self, track: Track, there: float) -> bool:
        sure = there * track.appearance.flying
        return sure >= self.settings.follow_objectness or self._may_be_target(track, sure)

    def _may_be_target(self, track: Track, sure: float) -> bool:
        target = 0 if self._target is None else track.probabilities[self._target]
        return sure * target >= self.settings.follow_target_score

    def _is_resting(self, track: Track, time_s: float) -> bool:
        """What is still, and is not the target, is taken to be there between looks."""
        rest_s = self.settings.rest_s
        return (
            not track.misses
            and track.strength >= self.settings.glance_objectness
            and track.is_still
            and rest_s > 0
            and time_s // rest_s == track.looked_s // rest_s
            and not self._may_be_target(track, track.strength * track.appearance.flying)
        )


def _sightings(time_s: float, found: Detections, camera: Offset) -> list[Sighting]:
    rows = zip(found.boxes.tolist(), found.objectness.tolist(), found.probabilities, strict=True)
    return [
        Sighting(time_s, x + w / 2 + camera[0], y + h / 2 + camera[1], w, h, objectness, classes)
        for (x, y, w, h), objectness, classes in rows
    ]
