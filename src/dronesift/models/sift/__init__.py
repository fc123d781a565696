"""sift, our own model: a gate that says where to look, and a small network that looks there."""

from dronesift.models.families import Family
from dronesift.models.sift.search_settings import SiftSearchSettings
from dronesift.models.sift.settings import SiftSettings, SiftTrainSettings
from dronesift.models.thresholds import Thresholds, ThresholdSettings

FAMILY = Family(SiftSettings, SiftTrainSettings, SiftSearchSettings, ThresholdSettings, Thresholds)
