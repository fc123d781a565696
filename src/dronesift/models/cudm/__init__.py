"""CUDM, the second paper's model: a YOLO that sees only the frames that a predictor gets wrong."""

from dronesift.models.cudm.gate import CudmThresholds, CudmThresholdSettings
from dronesift.models.cudm.settings import CudmSettings, CudmTrainSettings
from dronesift.models.families import Family
from dronesift.models.search import SearchSettings

FAMILY = Family(
    CudmSettings, CudmTrainSettings, SearchSettings, CudmThresholdSettings, CudmThresholds
)
