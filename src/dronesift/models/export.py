"""A detector as ONNX."""

import logging
import warnings

import onnx
import torch
from torch import Tensor, nn

from dronesift.common.errors import DronesiftError
from dronesift.models.detector import Detector
from dronesift.models.model import Model
from dronesift.models.onnx_runtime import INPUT, OUTPUT
from dronesift.models.settings import STRIDE
from dronesift.models.weights import CARD_KEY

EXAMPLE_SIZE = 3 * STRIDE, 4 * STRIDE


class CandidateRows(nn.Module):
    """A window in; out, rows of x1, y1, x2, y2, objectness and the classes, before any NMS."""

    def __init__(self, detector: nn.Module) -> None:
        super().__init__()
        self.detector = detector

    def forward(self, window: Tensor) -> Tensor:
        found = self.detector(window)
        chances = torch.cat([found.objectness[..., None], found.classes], -1).sigmoid()
        return torch.cat([found.boxes, chances], -1)


def to_onnx(model: Model) -> onnx.ModelProto:
    """For any batch, and any height and width that are multiples of `STRIDE`."""
    if not isinstance(model.detector, Detector):
        raise DronesiftError(
            f"{model.card.model.backbone} is a baseline, which cannot be exported. Choose another "
            "model."
        )
    example = torch.zeros(2, model.card.model.pictures, 3, *EXAMPLE_SIZE, dtype=torch.uint8)
    proto = traced_detector(model.cpu().detector, example)
    onnx.helper.set_model_props(proto, {CARD_KEY: model.card.model_dump_json()})
    return proto


def traced_detector(detector: nn.Module, example: Tensor) -> onnx.ModelProto:
    axes = {0: "batch", example.ndim - 2: "height", example.ndim - 1: "width"}
    return traced(CandidateRows(detector), example, axes)


def traced(network: nn.Module, example: Tensor, free_axes: dict[int, str]) -> onnx.ModelProto:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # torch's, about its own insides
        program = torch.onnx.export(
            network.eval(),
            (example,),
            input_names=[INPUT],
            output_names=[OUTPUT],
            dynamic_shapes=[free_axes],
            verbose=False,
        )
    assert program is not None
    proto: onnx.ModelProto = program.model_proto
    graph = proto.graph
    # The exporter notes where each node came from, with paths of the machine that it ran on.
    for parts in (
        [graph],
        graph.node,
        graph.input,
        graph.output,
        graph.value_info,
        graph.initializer,
    ):
        for part in parts:
            part.ClearField("metadata_props")
    return proto
