"""sift's network in int8, for its fast path."""

import logging
import tempfile
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace

import torch
from torch import Tensor

from dronesift.models.detector import Detector
from dronesift.models.export import EXAMPLE_SIZE, traced_detector
from dronesift.models.model import Model
from dronesift.models.onnx_runtime import INPUT, import_onnxruntime
from dronesift.models.sift.features import motion_features
from dronesift.models.sift.network import MotionStem


def to_int8(model: Model, windows: Iterable[Tensor]) -> bytes:
    """sift from its first convolution on: `motion_features` is several times faster than a graph.

    `windows` are training batches, which show the range of each layer's values.
    """
    import_onnxruntime()
    from onnxruntime import quantization

    detector = model.cpu().detector
    assert isinstance(detector, Detector) and isinstance(detector.stem, MotionStem)
    example = torch.zeros(2, 3 + model.card.model.pictures, *EXAMPLE_SIZE)
    proto = traced_detector(Detector(detector.stem.conv, detector.backbone, detector.head), example)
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
