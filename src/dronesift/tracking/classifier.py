"""Name each track by many looks at it. The detector has only said that something is there."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from dronesift.boxes import Array
from dronesift.classes import TARGET
from dronesift.tracking.crops import BURST, BURST_STEP_S, burst, cut
from dronesift.tracking.fixedness import note_place
from dronesift.tracking.head import impression, name
from dronesift.tracking.settings import NamingSettings
from dronesift.tracking.track import Track
from dronesift.video.frame import Frame
from dronesift.video.window import Offset, Window, camera_shifts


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
        self._if_fixed = np.array(odds)

    def update(self, tracks: Sequence[Track], window: Window, step_s: float) -> None:
        """Take the tracks, once the tracker has had the window's middle frame."""
        frame, camera = window.middle, window.camera[len(window.camera) // 2]
        marks = sum(t.appearance.fixedness == 1 and t.appearance.cut > 1 for t in tracks)
        ready = [
            t
            for t in tracks
            if t.last.time_s == t.looked_s == frame.time_s
            and self._is_due(t, frame.time_s)
            and self._cut(t, frame, camera, step_s, marks)
        ]
        if not ready:
            return
        shifts = camera_shifts(window.camera)
        others = [(window.frames[end].pixels.luma, shifts[end]) for end in (0, -1)]
        bursts = np.stack([burst(t.appearance.crops, frame.pixels.luma, others) for t in ready])
        for track, features in zip(ready, self.network(bursts), strict=True):
            self._name(track, features, frame.time_s, marks)

    def _is_due(self, track: Track, time_s: float) -> bool:
        return track.strength >= self.settings.min_objectness and time_s >= track.appearance.due_s

    def _cut(self, track: Track, frame: Frame, camera: Offset, step_s: float, marks: int) -> bool:
        """Whether that makes a burst. A new track is named at once, from what there is."""
        seen, last = track.appearance, track.last
        seen.crops.append(
            cut(frame.pixels.luma, last.x - camera[0], last.y - camera[1], track.size)
        )
        note_place(track, frame.pixels.luma, camera, marks, self.settings)
        seen.cut += 1
        seen.due_s = frame.time_s + 0.75 * BURST_STEP_S + 1e-3
        if step_s > 2 * BURST_STEP_S:
            return True
        if seen.cut % BURST == 0 and frame.time_s - track.start_s > self.settings.closely_s:
            seen.due_s += self.settings.pause_s
        return seen.cut == 1 or seen.cut % BURST == 0

    def _name(self, track: Track, features: Array, time_s: float, marks: int) -> None:
        seen, settings = track.appearance, self.settings
        weight = track.strength * (len(seen.crops) / BURST) ** 2
        seen.weight = seen.weight * math.exp((seen.named_s - time_s) / settings.memory_s) + weight
        seen.features = seen.features + (features - seen.features) * (weight / seen.weight)
        seen.named_s = time_s
        # A far lamp and a far drone can look the same, but even a hovering drone drifts.
        # And the more marks there are, the less likely it is that any one of them flies.
        if_fixed = self._if_fixed / max(marks / settings.crowd, 1)
        seen.impression = impression(
            seen.features, track.detected_as**settings.detector_weight, if_fixed**seen.fixedness
        )
        flying, probabilities = name(self.head, seen.impression[None])
        seen.flying, seen.probabilities = float(flying[0]), probabilities[0]
