"""What sift's gate costs."""

from dronesift.boxes import Size
from dronesift.models.sift.settings import SiftSettings

# About one to halve the picture and sixteen on the quarter that is left, on every second frame.
OPERATIONS_PER_PIXEL = 2.5


def gate_gflop(settings: SiftSettings, size: Size) -> float:
    return OPERATIONS_PER_PIXEL * size[0] * size[1] / 1e9
