"""`flow` in params.yaml."""

from typing import Annotated

from pydantic import Field

from dronesift.common.schema import Odd, Settings


class FlowSettings(Settings):
    window: Annotated[int, Field(ge=3, le=15), Odd] = 3  # wider sums overflow int32
    damping: Annotated[float, Field(ge=1)] = 32.0
