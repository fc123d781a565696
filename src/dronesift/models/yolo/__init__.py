"""YOLOv3, v4 and v5 on one frame, on several, or on frames and flow: the first paper's models."""

from dronesift.models.families import Family
from dronesift.models.search import SearchSettings
from dronesift.models.settings import TrainSettings
from dronesift.models.thresholds import Thresholds, ThresholdSettings
from dronesift.models.yolo.settings import YoloSettings

FAMILY = Family(YoloSettings, TrainSettings, SearchSettings, ThresholdSettings, Thresholds)
