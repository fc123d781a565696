"""torchvision's detectors, which the papers compare themselves with."""

from dronesift.models.baselines.settings import BaselineSettings
from dronesift.models.families import Family
from dronesift.models.search import SearchSettings
from dronesift.models.settings import TrainSettings
from dronesift.models.thresholds import Thresholds, ThresholdSettings

FAMILY = Family(BaselineSettings, TrainSettings, SearchSettings, ThresholdSettings, Thresholds)
