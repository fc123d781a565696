"""A detector as ONNX: in float32 for other programs, and in int8 for sift's own fast path."""

import logging
import tempfile
import warnings
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace

import onnx
import torch
from torch import Tensor, nn

from dronesift.common.errors import DronesiftError
from dronesift.common.settings import STRIDE
from dronesift.models.card import CARD_KEY
from dronesift.models.detector import Detector
from dronesift.models.model import Model
from dronesift.models.runtime import INPUT, OUTPUT, import_onnxruntime
from dronesift.models.sift import MotionStem
from dronesift.motion.contrast import motion_features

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
    proto = _traced(model.cpu().detector, example)
    onnx.helper.set_model_props(proto, {CARD_KEY: model.card.model_dump_json()})
    return proto


def _traced(detector: nn.Module, example: Tensor) -> onnx.ModelProto:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # torch's, about its own insides
        program = torch.onnx.export(
            CandidateRows(detector).eval(),
            (example,),
            input_names=[INPUT],
            output_names=[OUTPUT],
            dynamic_shapes=[{0: "batch", example.ndim - 2: "height", example.ndim - 1: "width"}],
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


def to_int8(model: Model, windows: Iterable[Tensor]) -> bytes:
    """sift from its first convolution on: `motion_features` is several times faster than a graph.

    `windows` are training batches, which show the range of each layer's values.
    """
    import_onnxruntime()
    from onnxruntime import quantization

    detector = model.cpu().detector
    assert isinstance(detector, Detector) and isinstance(detector.stem, MotionStem)
    example = torch.zeros(2, 3 + model.card.model.pictures, *EXAMPLE_SIZE)
    proto = _traced(Detector(detector.stem.conv, detector.backbone, detector.head), example)
    # All but the head, whose outputs place boxes to a fraction of a pixel.
    *convolutions, _ = (node for node in proto.graph.node if node.op_type == "Conv")
    outputs = {node.output[0] for node in convolutions}
    residuals = [n for n in proto.graph.node if n.op_type == "Add" and outputs & set(n.input)]
    outputs |= {node.output[0] for node in residuals}
    relus = [n for n in proto.graph.node if n.op_type == "Relu" and n.input[0] in outputs]
    feeds = ({INPUT: motion_features(window.numpy())} for window in windows)
    with tempfile.TemporaryDirectory() as folder:
        logging.disable(logging.WARNING)  # its advice to optimise a graph that already is
        quantization.quantize_static(
            proto,
            path := Path(folder, "int8.onnx"),
            SimpleNamespace(get_next=lambda: next(feeds, None)),
            nodes_to_quantize=[node.name for node in (*convolutions, *residuals, *relus)],
            activation_type=quantization.QuantType.QUInt8,
            per_channel=True,
            reduce_range=True,  # sums of full 8-bit weights overflow on CPUs without VNNI
        )
        logging.disable(logging.NOTSET)
        return path.read_bytes()
