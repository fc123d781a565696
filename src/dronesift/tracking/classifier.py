"""Name each track by many looks at it. The detector has only said that something is there."""

import math
from collections.abc import Callable

import numpy as np

from dronesift.boxes import Array
from dronesift.classes import TARGET
from dronesift.tracking.crops import BURST, BURST_STEP_S, burst, cut, stirs
from dronesift.tracking.fixedness import note_place
from dronesift.tracking.head import impression, name
from dronesift.tracking.settings import NamingSettings
from dronesift.tracking.track import Track
from dronesift.tracking.tracker import Tracker
from dronesift.video.frame import Frame
from dronesift.video.window import Offset, Window, camera_shifts

LIKE_TARGET = 0.4  # a chance, by looks alone. A swarm that hovers is not a field of marks


class TrackClassifier:
    """The network turns a burst of crops into features, and a linear head names their mean."""

    def __init__(
        self,
        network: Callable[[Array], Array],
        head: Array,
        classes: tuple[str, ...],
        settings: NamingSettings,
    ) -> None:
        self.network, self.head, self.settings = network, head, settings
        odds = [
            settings.fixed_target_odds if name == TARGET else settings.fixed_odds
            for name in classes
        ]
        self._if_fixed, self._is_target = np.array(odds), np.equal(classes, TARGET)

    def update(self, tracker: Tracker, window: Window, step_s: float) -> None:
        """Call it once the tracker has had the window's middle frame."""
        frame, camera = window.middle, window.camera[len(window.camera) // 2]
        ready = [
            track
            for track in tracker.tracks
            if track.last.time_s == track.looked_s == frame.time_s
            and self._is_due(track, frame.time_s)
            and self._cut(track, frame, camera, step_s)
        ]
        if not ready:
            return
        shifts = camera_shifts(window.camera)
        others = [(window.frames[end].pixels.luma, shifts[end]) for end in (0, -1)]
        bursts = np.stack([burst(t.appearance.crops, frame.pixels.luma, others) for t in ready])
        # Where the window has no other frame, nothing can be told from it.
        has_others = any(other is not frame for other in window.frames)
        for track, stirring in zip(ready, stirs(bursts).tolist(), strict=True):
            track.appearance.stirs = stirring or not has_others
        for track, features in zip(ready, self.network(bursts), strict=True):
            self._take_in(track, features, frame.time_s)
        fixed = [track for track in tracker.tracks if track.looks_fixed]
        counts = tracker.marks.neighbours(ready, fixed, self.settings.near).tolist()
        for track, count in zip(ready, counts, strict=True):
            track.appearance.neighbours = count
            self._name(track)
        tracker.retire([t for t in ready if t.appearance.neighbours >= self.settings.among], ready)

    def _is_due(self, track: Track, time_s: float) -> bool:
        return track.strength >= self.settings.min_objectness and time_s >= track.appearance.due_s

    def _cut(self, track: Track, frame: Frame, camera: Offset, step_s: float) -> bool:
        """Whether that makes a burst. A new track is named at once, from what there is."""
        seen, last = track.appearance, track.last
        seen.crops.append(
            cut(frame.pixels.luma, last.x - camera[0], last.y - camera[1], track.size)
        )
        note_place(track, frame.pixels.luma, camera, self.settings)
        seen.cut += 1
        seen.due_s = frame.time_s + 0.75 * BURST_STEP_S + 1e-3
        if step_s > 2 * BURST_STEP_S:
            return True
        if seen.cut % BURST == 0 and frame.time_s - track.start_s > self.settings.closely_s:
            seen.due_s += self.settings.pause_s
        return seen.cut == 1 or seen.cut % BURST == 0

    def _take_in(self, track: Track, features: Array, time_s: float) -> None:
        seen, settings = track.appearance, self.settings
        weight = track.strength * (len(seen.crops) / BURST) ** 2
        seen.weight = seen.weight * math.exp((seen.named_s - time_s) / settings.memory_s) + weight
        seen.features = seen.features + (features - seen.features) * (weight / seen.weight)
        seen.named_s = time_s
        class_odds = track.detected_as**settings.detector_weight
        if_it_moved = impression(seen.features, class_odds, np.ones_like(class_odds))
        (promise,), (seen.probabilities,) = name(self.head, if_it_moved[None])
        seen.promise = float(promise)
        seen.like_target = bool(promise * (self._is_target @ seen.probabilities) >= LIKE_TARGET)

    def _name(self, track: Track) -> None:
        """A far lamp and a far drone can look the same, but even a hovering drone drifts. And the
        more marks there are near it, the less likely it is that this one flies."""
        seen, class_odds = track.appearance, track.detected_as**self.settings.detector_weight
        flying_odds = (self._if_fixed / (1 + seen.neighbours) ** 2) ** seen.fixedness
        seen.impression = impression(seen.features, class_odds, flying_odds)
        seen.flying = float(name(self.head, seen.impression[None]).flying[0])
