"""The one streaming path: push a frame, get the results that are ready, flush at the end."""

from collections import deque
from collections.abc import Container, Iterable, Iterator

from dronesift.common.settings import PredictSettings
from dronesift.inference.regions import RegionSearch
from dronesift.inference.search import Result, Search
from dronesift.inference.whole_frames import WholeFrameSearch
from dronesift.models.inputs import window_indices
from dronesift.models.model import Model
from dronesift.video.frame import Frame


class Stream:
    """Gives one result for each frame of one clip, in order, `delay` frames late.

    A finished model applies its thresholds, gate included. One straight from training reports all
    that scores `settings.min_score`. `only` limits the detections to some frames.
    """

    def __init__(
        self,
        model: Model,
        settings: PredictSettings | None = None,
        only: Container[int] | None = None,
    ) -> None:
        self.model, self.settings, self.only = model, settings or PredictSettings(), only
        if thresholds := model.card.thresholds:
            self.settings = self.settings.model_copy(update={"min_score": thresholds.score})
        self._offsets = model.card.model.offsets
        self._frames: deque[Frame] = deque(maxlen=2 * self._offsets[-1] + 1)
        self._waiting = 0  # how many of the newest frames have not been looked at
        self._search = self._new_search()
        self.delay = self._offsets[-1] + self._search.delay

    def run(self, frames: Iterable[Frame]) -> Iterator[Result]:
        for frame in frames:
            yield from self.push(frame)
        yield from self.flush()

    def push(self, frame: Frame) -> list[Result]:
        # A window never spans lost frames or a change of size: each is the end of one clip.
        results = self.flush() if self._frames and not _follows(self._frames[-1], frame) else []
        self._frames.append(frame)
        self._waiting += 1
        return results + (self._look() if self._waiting > self._offsets[-1] else [])

    def flush(self) -> list[Result]:
        results = [result for _ in range(self._waiting) for result in self._look()]
        results += self._search.finish()
        self._frames.clear()
        self._search = self._new_search()
        return results

    def _look(self) -> list[Result]:
        position = len(self._frames) - self._waiting
        self._waiting -= 1
        window = [
            self._frames[i] for i in window_indices(position, self._offsets, len(self._frames))
        ]
        return self._search.look(
            window, self.only is None or self._frames[position].index in self.only
        )

    def _new_search(self) -> Search:
        kind = RegionSearch if self.model.card.model.backbone == "sift" else WholeFrameSearch
        return kind(self.model, self.settings)


def _follows(before: Frame, after: Frame) -> bool:
    return (before.index + 1, before.width, before.height) == (
        after.index,
        after.width,
        after.height,
    )
