"""`predict` in params.yaml."""

from typing import Annotated

from pydantic import Field, PositiveInt

from dronesift.common.schema import Settings, Share


class PredictSettings(Settings):
    every: PositiveInt = 1
    min_score: Annotated[float, Field(gt=0, lt=1)] = 0.005
    nms_iou: Share = 0.3
