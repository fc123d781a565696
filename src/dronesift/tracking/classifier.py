"""Name each track by many looks at it. The detector has only said that something is there."""

import math
from collections.abc import Callable, Iterable

import numpy as np

from dronesift.boxes import Array
from dronesift.classes import TARGET
from dronesift.tracking.crops import BURST, BURST_STEP_S, burst, cut
from dronesift.tracking.settings import NamingSettings
from dronesift.tracking.track import Track
from dronesift.video.frame import Frame
from dronesift.video.window import Offset, Window, camera_shifts

MOVED_PLACES = 4  # one slip of the tracker or one passing car gives a fixed mark a second


class TrackClassifier:
    """The network turns a burst of crops into features, and a linear head names their mean."""

    def __init__(
        self,
        network: Callable[[Array], Array],
        head: Array,
        classes: tuple[str, ...],
        settings: NamingSettings,
    ) -> None:
        """`head` has a row for each class and one for clutter: its weights, and then its bias."""
        self.network, self.head, self.settings = network, head, settings
        odds = [
            settings.fixed_target_odds if name == TARGET else settings.fixed_odds
            for name in classes
        ]
        self._if_fixed = np.array(odds)

    def update(self, tracks: Iterable[Track], window: Window, step_s: float) -> dict[int, Array]:
        """Take the tracks that were seen in the window's middle frame.

        Returns the mean features of those that it has named afresh, by their numbers.
        """
        frame, camera = window.middle, window.camera[len(window.camera) // 2]
        ready = [
            t
            for t in tracks
            if self._is_due(t, frame.time_s) and self._cut(t, frame, camera, step_s)
        ]
        if not ready:
            return {}
        shifts = camera_shifts(window.camera)
        others = [(window.frames[end].pixels.luma, shifts[end]) for end in (0, -1)]
        bursts = np.stack([burst(t.appearance.crops, frame.pixels.luma, others) for t in ready])
        for track, features in zip(ready, self.network(bursts), strict=True):
            self._name(track, features, frame.time_s)
        return {track.number: track.appearance.features for track in ready}

    def _is_due(self, track: Track, time_s: float) -> bool:
        return track.strength >= self.settings.min_objectness and time_s >= track.appearance.due_s

    def _cut(self, track: Track, frame: Frame, camera: Offset, step_s: float) -> bool:
        """Whether that makes a burst. A new track is named at once, from what there is."""
        seen, last = track.appearance, track.last
        seen.crops.append(
            cut(frame.pixels.luma, last.x - camera[0], last.y - camera[1], track.size)
        )
        self._note_place(track, camera)
        seen.cut += 1
        seen.due_s = frame.time_s + 0.75 * BURST_STEP_S + 1e-3
        if step_s > 2 * BURST_STEP_S:
            return True
        if seen.cut % BURST == 0 and frame.time_s - track.start_s > self.settings.closely_s:
            seen.due_s += self.settings.pause_s
        return seen.cut == 1 or seen.cut % BURST == 0

    def _name(self, track: Track, features: Array, time_s: float) -> None:
        seen, settings = track.appearance, self.settings
        weight = track.strength * (len(seen.crops) / BURST) ** 2
        seen.weight = seen.weight * math.exp((seen.named_s - time_s) / settings.memory_s) + weight
        seen.features = seen.features + (features - seen.features) * (weight / seen.weight)
        seen.named_s = time_s
        logits = self.head[:, :-1] @ seen.features + self.head[:, -1]
        chances = np.exp(logits - logits.max()) + 1e-12
        # A far lamp and a far drone can look the same, but even a hovering drone drifts.
        flying = chances[:-1] @ self._if_fixed**seen.fixedness
        seen.flying = float(flying / (flying + chances[-1]))
        blend = chances[:-1] * track.detected_as**settings.detector_weight
        seen.probabilities = blend / blend.sum()

    def _note_place(self, track: Track, camera: Offset) -> None:
        """Only recent places count, since the camera's measured motion creeps too."""
        seen, settings, now_s = track.appearance, self.settings, track.last.time_s
        if not seen.fixedness:
            return
        (x, y), apart = seen.crops[-1].centre, math.hypot(settings.fixed_within * track.size, 1)
        for places, here in zip(seen.places, ((x, y), (x + camera[0], y + camera[1])), strict=True):
            places[:] = [(time_s, p) for time_s, p in places if now_s - time_s < settings.fixed_s]
            if all(math.dist(here, place) > apart for _, place in places):
                places.append((now_s, here))
            del places[:-MOVED_PLACES]
        seen.fixedness = min((MOVED_PLACES - min(map(len, seen.places))) / 2, 1)
