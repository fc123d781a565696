"""The way of a frame: camera motion, detector, tracker, classifier. Every model takes it."""

from collections import deque
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field, replace
from importlib import import_module
from itertools import count
from typing import NamedTuple

import numpy as np

from dronesift.boxes import Array
from dronesift.detections import Detections
from dronesift.events.zones import Mask, hidden_pixels, is_hidden
from dronesift.inference.ghosts import without_ghosts
from dronesift.models.card import StoredModel
from dronesift.models.onnx_runtime import onnx_network
from dronesift.models.predict_settings import PredictSettings
from dronesift.models.search import Finding, Search
from dronesift.tracking.camera import CameraMotion
from dronesift.tracking.classifier import TrackClassifier
from dronesift.tracking.smoother import Smoother
from dronesift.tracking.tracker import Tracker
from dronesift.video.clock import Clock
from dronesift.video.frame import Frame
from dronesift.video.window import STILL_CAMERA, Offset, Window, nearest_frames

USUAL_STEP_S = 1 / 30  # until a video shows its own
MAX_HELD_FRAMES = 128  # at each step, whatever the timestamps say
NOWHERE = np.zeros((0, 4))
CLEAR_OBJECTNESS = 0.3  # of clutter that is reported
STREAMS_PER_GPU = 4  # one alone cannot decode fast enough to keep it busy


@dataclass(frozen=True)
class Result:
    frame: int
    time_s: float
    step_s: float  # between frames, lately: the time that this one stands for
    searched: bool  # False where a gate or the caller passed over the frame
    detections: Detections  # with their tracks
    measures: dict[str, float]  # `searched_share`, and a gate's raw figures
    impressions: dict[int, Array] = field(default_factory=dict)  # those that are new, by track


class _Shot(NamedTuple):
    frame: Frame
    step_s: float
    camera: Offset


class Stream:
    """Gives one result for each frame of one clip, in order, `delay_s` late.

    A finished model applies its thresholds, gate included. One straight from training reports all
    that scores `settings.min_score`. `only` lets a model without tracks skip other frames.
    With `clutter`, it also reports what clearly moves and is taken for clutter. A `search` takes
    the place of the model's own, to track another detector's boxes.
    """

    def __init__(
        self,
        model: StoredModel,
        settings: PredictSettings | None = None,
        only: Container[int] | None = None,
        masks: tuple[Mask, ...] = (),
        clutter: bool = False,
        search: Search | None = None,
    ) -> None:
        self.card = card = model.card
        settings = settings or PredictSettings()
        self._min_score = card.thresholds.score if card.thresholds else settings.min_score
        self.masks, self._reports_clutter = masks, clutter
        self._only = None if card.search.tracks else only
        if not card.search.tracks:  # with them, a faint detection may yet be part of a sure track
            settings = settings.model_copy(update={"min_score": self._min_score})
        self._search: Search = search or card.model.part("search").start(model, settings)
        self._clock, self._track_numbers = Clock(USUAL_STEP_S), count()
        self._camera = CameraMotion()
        self._tracker = Tracker((0, 0), card.search.tracker, self._track_numbers)
        self._smoother = Smoother(card.classes) if card.search.tracks else None
        self._may_coast = card.search.tracks and card.search.skips_frames
        self._classifier = None
        if model.classifier and card.search.tracks:
            network = onnx_network(model.classifier["onnx"].tobytes())
            self._classifier = TrackClassifier(
                network, model.classifier["head"], card.classes, card.search.naming
            )
        self._shots: deque[_Shot] = deque()  # all that a window may yet need
        self._unsearched = 0  # how many of those, the newest, have not been in a window's middle
        self._searching: deque[tuple[_Shot, Window, Array]] = deque()
        self._unsettled: deque[Result] = deque()

    @property
    def delay_s(self) -> float:
        return self.card.delay_s(self._clock.step) + self._search.delay * self._clock.step

    @property
    def delay(self) -> int:
        """In frames, at the video's present rate."""
        waits = self._reach_s, self._lag_s
        return sum(round(wait / self._clock.step) for wait in waits) + self._search.delay

    @property
    def _model_step_s(self) -> float:
        return self.card.frame_step_s or self._clock.step

    @property
    def _reach_s(self) -> float:
        return self.card.model.offsets[-1] * self._model_step_s

    @property
    def _lag_s(self) -> float:
        return self.card.search.delay_s if self._smoother else 0

    def run(self, frames: Iterable[Frame]) -> Iterator[Result]:
        for frame in frames:
            yield from self.push(frame)
        yield from self.flush()

    def push(self, frame: Frame) -> list[Result]:
        results = []
        # A window never spans lost frames or a change of size: each is the end of one run.
        if self._shots and not _follows(self._shots[-1].frame, frame):
            results = self.flush()
        if frame.size != self._tracker.picture:
            self._tracker = Tracker(frame.size, self.card.search.tracker, self._track_numbers)
        self._clock.advance(frame.time_s)
        camera = self._camera.update(frame) if self.card.search.camera_motion else STILL_CAMERA
        self._shots.append(_Shot(frame, self._clock.step, camera))
        self._unsearched += 1
        while self._unsearched and self._is_due(
            self._shots[-self._unsearched].frame.time_s + self._reach_s,
            frame.time_s,
            self._unsearched,
        ):
            results += self._look()
        return results

    def flush(self) -> list[Result]:
        results = [result for _ in range(self._unsearched) for result in self._look()]
        results += self._track(self._search.finish())
        self._shots.clear()
        self._camera = CameraMotion(self._camera.offset)
        return results + [self._settle() for _ in range(len(self._unsettled))]

    def _is_due(self, due_s: float, now_s: float, held: int) -> bool:
        """Whether the frame that is nearest to `due_s` has come."""
        return now_s > due_s - self._clock.step / 2 or held > MAX_HELD_FRAMES

    def _look(self) -> list[Result]:
        shots, middle = self._shots, len(self._shots) - self._unsearched
        times = [shot.frame.time_s for shot in shots]
        chosen = nearest_frames(times, middle, self.card.model.offsets, self._model_step_s)
        window = Window([shots[n].frame for n in chosen], [shots[n].camera for n in chosen])
        frame, _, camera = shot = shots[middle]
        self._unsearched -= 1
        for _ in range(max(chosen[0] - 1, middle - MAX_HELD_FRAMES)):
            shots.popleft()

        if self._may_coast and self._tracker.coast(frame.time_s):
            nothing, tracked = Detections.empty(self.card.classes), bool(self._tracker.tracks)
            return self._hold(shot, Finding(nothing, 0.0, True, {"coasted": float(tracked)}))
        wanted = self._only is None or frame.index in self._only
        expected = self._tracker.expected(frame.time_s, camera) if self._smoother else NOWHERE
        self._searching.append((shot, window, expected))
        return self._track(self._search.look(window, expected, wanted, self._hidden(frame)))

    def _hidden(self, frame: Frame) -> Array | None:
        return hidden_pixels(self.masks, frame.size) if self.masks else None

    def _track(self, findings: list[Finding]) -> list[Result]:
        results = []
        for finding in findings:
            shot, window, expected = self._searching.popleft()
            if finding.searched:
                finding = finding._replace(detections=self._linked(finding, shot, window, expected))
            results += self._hold(shot, finding)
        return results

    def _linked(self, finding: Finding, shot: _Shot, window: Window, expected: Array) -> Detections:
        (frame, step_s, camera), found = shot, finding.detections
        if self._may_coast or self._classifier:  # or a track costs no looks
            found = self._tracker.worth_tracking(found, frame.time_s, camera, expected)
        found = without_ghosts(found, window)
        if found and (hidden := self._hidden(frame)) is not None:
            found = found[~is_hidden(found.centres, hidden)]
        everywhere = finding.searched_share == 1 or not self._smoother
        tracks = self._tracker.update(frame.time_s, found, camera, everywhere)
        if self._classifier and tracks:
            self._classifier.update(self._tracker, window, step_s)
        return replace(found, tracks=np.array([track.number for track in tracks], int))

    def _hold(self, shot: _Shot, finding: Finding) -> list[Result]:
        """Until its tracks have gone on a little. Returns the frames that have been held enough."""
        (frame, step_s, camera), (found, share, searched, measures), results = shot, finding, []
        if self._smoother:
            self._smoother.add(frame.time_s, camera, self._tracker.tracks)
        measures = {"searched_share": share} | measures
        self._unsettled.append(Result(frame.index, frame.time_s, step_s, searched, found, measures))
        while self._unsettled and self._is_due(
            self._unsettled[0].time_s + self._lag_s, frame.time_s, len(self._unsettled)
        ):
            results.append(self._settle())
        return results

    def _settle(self) -> Result:
        result = self._unsettled.popleft()
        found, tracks = (
            self._smoother.pop(result.step_s) if self._smoother else (result.detections, [])
        )
        if not found:
            return replace(result, detections=found)
        kept = found.scores >= self._min_score
        if self._reports_clutter and tracks:
            has_moved = np.array([track.appearance.fixedness < 1 for track in tracks])
            kept |= has_moved & (found.objectness >= CLEAR_OBJECTNESS)
        found = found[kept].within(*self._tracker.picture)
        reported, impressions = set(found.tracks.tolist()), {}
        for track in tracks:
            if track.number in reported and (seen := track.appearance).impression is not None:
                impressions[track.number], seen.impression = seen.impression, None
        return replace(result, detections=found, impressions=impressions)


def _follows(before: Frame, after: Frame) -> bool:
    return before.size == after.size and after.index == before.index + 1


def gpu_share(model: StoredModel) -> float:
    """How much of a GPU a stream of this model should be given."""
    return 1 / STREAMS_PER_GPU if model.card.search.uses_gpu else 0


def device_of(model: StoredModel) -> str:
    """In words. Only a model that can use a GPU needs torch."""
    if not model.card.search.uses_gpu:
        return "the CPU, in int8"
    return import_module("dronesift.models.device").device_in_words()
