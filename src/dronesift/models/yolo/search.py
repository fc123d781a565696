"""A YOLO searches whole frames."""

from dronesift.models.card import StoredModel
from dronesift.models.model import Model
from dronesift.models.predict_settings import PredictSettings
from dronesift.models.whole_frames import WholeFrameSearch
from dronesift.models.yolo.sliding_stem import SlidingStem


def start(model: StoredModel, settings: PredictSettings) -> WholeFrameSearch:
    return WholeFrameSearch(Model.ready(model), settings, SlidingStem)
