"""The one streaming path: push a frame, get the results that are ready, flush at the end."""

from collections import deque
from collections.abc import Container, Iterable, Iterator

from dronesift.common.settings import PredictSettings
from dronesift.inference.regions import RegionSearch
from dronesift.inference.search import Result, Search
from dronesift.models.card import StoredModel
from dronesift.video.frame import Frame

STREAMS_PER_GPU = 4  # one alone cannot decode fast enough to keep it busy


class Stream:
    """Gives one result for each frame of one clip, in order, at most `delay` frames late.

    A finished model applies its thresholds, gate included. One straight from training reports all
    that scores `settings.min_score`. `only` lets it skip the detector on other frames.
    """

    def __init__(
        self,
        model: StoredModel,
        settings: PredictSettings | None = None,
        only: Container[int] | None = None,
    ) -> None:
        self._model, self._only = model.card.model, only
        settings = settings or PredictSettings()
        if thresholds := model.card.thresholds:
            settings = settings.model_copy(update={"min_score": thresholds.score})
        self._search = _search_for(model, settings)
        self._reach = self._model.offsets[-1]
        self._frames: deque[Frame] = deque(maxlen=2 * self._reach + 1)
        self._waiting = 0  # how many of the newest frames have not been looked at
        self.delay = self._reach + self._search.delay

    def run(self, frames: Iterable[Frame]) -> Iterator[Result]:
        for frame in frames:
            yield from self.push(frame)
        yield from self.flush()

    def push(self, frame: Frame) -> list[Result]:
        # A window never spans lost frames or a change of size: each is the end of one run.
        results = self.flush() if self._frames and not _follows(self._frames[-1], frame) else []
        self._frames.append(frame)
        self._waiting += 1
        return results + (self._look() if self._waiting > self._reach else [])

    def flush(self) -> list[Result]:
        results = [result for _ in range(self._waiting) for result in self._look()]
        self._frames.clear()
        return results + self._search.finish()

    def _look(self) -> list[Result]:
        position = len(self._frames) - self._waiting
        self._waiting -= 1
        window = [self._frames[i] for i in self._model.window_indices(position, len(self._frames))]
        wanted = self._only is None or self._frames[position].index in self._only
        return self._search.look(window, wanted)


def _search_for(model: StoredModel, settings: PredictSettings) -> Search:
    if model.card.model.backbone == "sift":
        return RegionSearch(model, settings)
    from dronesift.inference.whole_frames import WholeFrameSearch  # sift starts without torch

    return WholeFrameSearch(model, settings)


def _follows(before: Frame, after: Frame) -> bool:
    same_size = (before.width, before.height) == (after.width, after.height)
    return same_size and after.index == before.index + 1


def gpu_share(model: StoredModel) -> float:
    """How much of a GPU a stream of this model should be given. sift's fast path uses none."""
    return 0 if model.int8 and model.card.search.int8 else 1 / STREAMS_PER_GPU
