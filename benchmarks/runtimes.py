"""The shipped network on each runtime, on one thread. Needs `pip install openvino`."""

import os
import sys
import timeit
from functools import partial

os.environ.update(OMP_NUM_THREADS="1", CUDA_VISIBLE_DEVICES="")
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import numpy as np
import openvino

from dronesift.models.card import load_model
from dronesift.models.export import to_onnx
from dronesift.models.model import Model
from dronesift.models.onnx_runtime import Network, onnx_network
from dronesift.models.sift.features import motion_features
from dronesift.models.sift.runtime import region_network, torch_network


def with_openvino(graph: bytes, precision: str) -> Network:
    core, options = (
        openvino.Core(),
        {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": precision},
    )
    compiled = core.compile_model(core.read_model(graph), "CPU", options)
    return lambda windows: compiled(windows)[0]


def main() -> None:
    model = load_model()
    assert model.int8
    graph = to_onnx(Model.of(model)).SerializeToString()
    quantised = with_openvino(model.int8, "f32")
    networks = {
        "torch, BatchNorm folded": torch_network(model),
        "ONNX Runtime": onnx_network(graph),
        "ONNX Runtime, int8": region_network(model, int8=True),
        "OpenVINO": with_openvino(graph, "f32"),
        "OpenVINO, bfloat16": with_openvino(graph, "bf16"),
        "OpenVINO, int8": lambda windows: quantised(motion_features(windows)),
    }
    windows = np.random.default_rng(0).integers(0, 256, (6, 5, 3, 96, 96), np.uint8)
    for name, network in networks.items():
        seconds = np.median(timeit.repeat(partial(network, windows), number=1, repeat=100))
        print(f"{name}: {seconds * 1000:.1f} ms for six regions")


if __name__ == "__main__":
    main()
