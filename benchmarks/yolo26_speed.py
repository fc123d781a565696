"""The Ultralytics side of scan_speed.py: YOLO26n's frames a second at 1080p, on each runtime.

It runs in the peer's own environment. Untrained weights take the same time as trained ones.
"""

import json
import os
import sys
import time
from collections.abc import Callable

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import onnxruntime
import openvino
import torch
from ultralytics import YOLO, settings


def rate(run: Callable[[], object], frames: int = 12) -> float:
    run()
    started = time.perf_counter()
    for _ in range(frames):
        run()
    return round(frames / (time.perf_counter() - started), 2)


def main() -> None:
    settings.update({"sync": False})
    model, picture = YOLO("yolo26n.yaml"), torch.rand(1, 3, 1088, 1920)
    graph = model.export(format="onnx", imgsz=(1088, 1920), simplify=False)
    session = onnxruntime.InferenceSession(graph)
    compiled = openvino.Core().compile_model(graph, "CPU")
    network = model.model.fuse().eval()
    torch.set_num_threads(os.cpu_count() or 1)
    with torch.inference_mode():
        rates = {
            "OpenVINO": rate(lambda: compiled(picture.numpy())),
            "ONNX Runtime": rate(lambda: session.run(None, {"images": picture.numpy()})),
            "torch": rate(lambda: network(picture)),
        }
    print(json.dumps(rates))


if __name__ == "__main__":
    main()
