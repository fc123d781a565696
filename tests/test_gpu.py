"""The GPU path: all that a CPU can check of it, and then the real thing."""

import pytest
import torch
from helpers import CHECKOUT, build_detector, model_of
from projects import shell

from dronesift.flow.differentiable import quantised_flows
from dronesift.flow.settings import FlowSettings
from dronesift.models import inputs
from dronesift.models.cudm.frame_predictor import FramePredictor, prediction_errors
from dronesift.models.cudm.settings import FramePredictorSettings
from dronesift.models.settings import TrainSettings
from dronesift.training.augment import Sample
from dronesift.training.footage import Footage
from dronesift.training.sampling import DetectorBatches

SPATIOTEMPORAL = model_of(width=0.125, window=3, input="flow", resize=(64, 48))


@pytest.mark.parametrize("settings", [SPATIOTEMPORAL, model_of(backbone="sift", taps=(1,))])
def test_no_tensor_is_made_on_the_wrong_device(settings, prepared, monkeypatch):
    """The meta device stands in for a GPU: mixing it with the CPU is an error too."""
    monkeypatch.setattr(inputs, "fused", lambda function: function)
    train = TrainSettings(steps=1, still_share=0.5)
    batches = DetectorBatches(Footage(prepared[2], prepared[0]), settings, train, FlowSettings())
    read = {item: batches.read(0, item) for item in range(8)}
    moved = {item: Sample(w.frames.to("meta"), *w[1:]) for item, w in read.items()}
    batch = batches.finish(0, {item: batches.with_flow(w) for item, w in moved.items()})
    candidates = build_detector(settings, 2).to("meta")(batch.pictures)
    errors = prediction_errors(
        FramePredictor(FramePredictorSettings(past_frames=2)).to("meta"), batch.pictures[:, :3]
    )
    assert {tensor.device.type for tensor in (*batch, *candidates, *errors.values())} == {"meta"}


def test_mixed_precision_keeps_boxes_and_losses_in_float32():
    torch.manual_seed(0)
    detector, window = (
        build_detector(SPATIOTEMPORAL, 2).eval(),
        torch.randint(0, 255, (4, 5, 3, 64, 64)).byte(),
    )
    targets = torch.tensor([[0, 1, 10.0, 10, 22, 20, 1]])
    exact = detector.losses(window, targets, "varifocal").sums
    with torch.autocast("cpu", torch.bfloat16):
        features, mixed = detector.stem(window), detector.losses(window, targets, "varifocal").sums
    assert features.dtype == torch.bfloat16 and features.is_contiguous(
        memory_format=torch.channels_last
    )
    torch.testing.assert_close(mixed, exact, rtol=0.1, atol=0.05)


def test_the_flow_compiles_as_one_graph():
    frames = torch.randint(0, 255, (3, 3, 20, 30), dtype=torch.uint8)
    compiled = torch.compile(quantised_flows, fullgraph=True, backend="aot_eager")
    assert torch.equal(compiled(frames, FlowSettings()), quantised_flows(frames, FlowSettings()))


def benchmark(options, **environment):
    return shell(f"python benchmarks/gpu.py --seconds 0.1 {options}", CHECKOUT, **environment)


@pytest.mark.slow
def test_the_benchmark_runs_at_a_tiny_size_without_a_gpu():
    output = benchmark("--size 64 64 --steps 2")
    assert "No GPU" in output and output.count("| 0.00% |") == 4


@pytest.mark.cuda
@pytest.mark.slow
def test_cuda_agrees_with_the_cpu(gpus):
    output = benchmark("--size 320 256 --steps 24", CUDA_VISIBLE_DEVICES=gpus, DRONESIFT_WORKERS=4)
    assert "No GPU" not in output and "`cudm`" in output
