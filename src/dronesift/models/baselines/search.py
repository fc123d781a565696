"""A baseline searches whole frames, one at a time."""

from collections.abc import Callable

from torch import Tensor

from dronesift.models.card import StoredModel
from dronesift.models.inputs import resized, uploaded
from dronesift.models.model import Model
from dronesift.models.predict_settings import PredictSettings
from dronesift.models.whole_frames import WholeFrameSearch
from dronesift.video.frame import Frame


def start(model: StoredModel, settings: PredictSettings) -> WholeFrameSearch:
    return WholeFrameSearch(Model.ready(model), settings, _stem_of)


def _stem_of(model: Model) -> Callable[[list[Frame]], Tensor]:
    def stem(frames: list[Frame]) -> Tensor:
        picture = resized(uploaded(frames[0], model.device), model.card.model.resize)
        return model.detector.stem(picture[None])

    return stem
