"""The GPU path: all that a CPU can check of it, and then the real thing."""

from multiprocessing.reduction import ForkingPickler

import gpu
import numpy as np
import pytest
import torch
from helpers import CHECKOUT, build_detector, model_of
from projects import shell

from dronesift.common import progress
from dronesift.flow.differentiable import quantised_flows
from dronesift.flow.settings import FlowSettings
from dronesift.models import device, inputs
from dronesift.models.cudm.frame_predictor import FramePredictor, prediction_errors
from dronesift.models.cudm.settings import FramePredictorSettings
from dronesift.models.settings import TrainSettings
from dronesift.project.layout import preset_detectors
from dronesift.training.augment import Sample
from dronesift.training.bursts import BurstBatches, BurstSource
from dronesift.training.footage import Footage
from dronesift.training.sampling import DetectorBatches
from dronesift.training.settings import ClassifierSettings
from dronesift.training.train import train_model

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


@pytest.mark.parametrize("backbone", ["faster_rcnn", "cascade_rcnn", "efficientdet", "ssd"])
def test_a_baselines_anchors_and_boxes_stay_exact_in_mixed_precision(backbone):
    model = model_of(backbone=backbone, width=0.125, resize=(300, 300))
    network = build_detector(model, 2).eval().network
    made, picture = [], [torch.rand(3, 32, 3840)]
    getattr(network, "rpn", network).anchor_generator.register_forward_hook(
        lambda _, __, anchors: made.append(anchors[0])
    )
    features = {}
    network.backbone.register_forward_hook(lambda _, __, levels: features.update(levels))
    with torch.no_grad():
        network(picture)
        # As it would give them, which takes minutes on a CPU that has no bfloat16.
        network.backbone.forward = lambda _: {n: level.bfloat16() for n, level in features.items()}
        with torch.autocast("cpu", torch.bfloat16):
            (found,) = network(picture)
    assert torch.equal(*made) and made[1].dtype == found["boxes"].dtype == torch.float32


@pytest.mark.parametrize("key", preset_detectors("paper"))
def test_a_piece_of_the_paper_presets_batch_fits_the_papers_card(key):
    model, train = preset_detectors("paper")[key].model, preset_detectors("paper")[key].train
    saved = {}

    def save(tensor):
        saved[tensor.untyped_storage()._cdata] = tensor
        return tensor

    with torch.device("meta"), torch.autograd.graph.saved_tensors_hooks(save, lambda t: t):
        shape = train.batch // train.accumulate, model.pictures, 3, *model.resize[::-1]
        build_detector(model, 4)(torch.empty(shape, dtype=torch.uint8))
    in_bfloat16 = sum(2 * tensor.numel() for tensor in saved.values())
    assert 0.5e9 < in_bfloat16 < 6e9  # half of it, so that gradients and loaded windows fit too


@pytest.mark.parametrize(
    ("driver", "visible", "said"),
    [(False, None, "the CPU"), (True, "", "the CPU"), (True, None, "the CPU, NOT the NVIDIA card")],
)
def test_a_card_that_torch_cannot_use_is_named(driver, visible, said, tmp_path, monkeypatch):
    monkeypatch.setattr(device, "NVIDIA_DRIVER", tmp_path if driver else tmp_path / "none")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    if visible is None:
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    assert device.device_in_words().split(":")[0] == said


def test_training_says_where_it_runs_and_shows_its_loss(prepared, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(progress, "LOG_EVERY_S", 0)
    footage, train = Footage(prepared[2], prepared[0]), TrainSettings(steps=2, batch=2, crop=64)
    _, histories = train_model(footage, model_of(width=0.125), train, FlowSettings(), tmp_path)
    first, second, *_ = capsys.readouterr().err.splitlines()
    assert first == "train: on the CPU"
    assert second.endswith(f"left, loss {histories['detector'].losses[0]:.4g}")


def test_each_step_seeds_the_gpus_generator_too(monkeypatch):
    monkeypatch.setattr(torch.cuda, "manual_seed", (seeds := []).append)
    device.reseed(torch.device("cuda", 0), 7)
    assert seeds == [7] == [torch.initial_seed()]


def test_a_gpus_loaders_do_not_each_get_a_copy_of_the_classifiers_samples(prepared, tmp_path):
    footage = Footage(prepared[2], prepared[0])
    source = BurstSource(footage, footage.classes, 0.25, ClassifierSettings(steps=1, samples=1))
    np.savez(tmp_path / "kept.npz", bursts := np.ones(10**7, np.int8), [0], [0])
    sent = ForkingPickler.dumps(BurstBatches(source, tmp_path / "kept.npz"))
    assert len(sent) < bursts.nbytes / 10


def test_the_benchmark_goes_on_after_running_out_of_memory(monkeypatch, capsys):
    def measure(detector, *_):
        if detector.model.input == "flow":
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return ["ran"] * 4, 1.0, gpu.Errors(0, 0, 0)

    monkeypatch.setattr(gpu, "measure", measure)
    monkeypatch.setattr("sys.argv", ["gpu.py", "--size", "64", "64"])
    with pytest.raises(SystemExit, match="Not run: spatiotemporal"):
        gpu.main()
    assert "| `cudm` | ran |" in capsys.readouterr().out


def test_agreement_is_judged_against_what_rounding_does():
    assert gpu.Errors(exact=1e-5, half=0.03, rounding=0.02).agree
    assert not gpu.Errors(exact=0.01, half=0.01, rounding=0.02).agree
    assert not gpu.Errors(exact=1e-5, half=0.015, rounding=0.001).agree


def test_the_flow_compiles_as_one_graph():
    frames = torch.randint(0, 255, (3, 3, 20, 30), dtype=torch.uint8)
    compiled = torch.compile(quantised_flows, fullgraph=True, backend="aot_eager")
    assert torch.equal(compiled(frames, FlowSettings()), quantised_flows(frames, FlowSettings()))


def benchmark(options, **environment):
    return shell(f"python benchmarks/gpu.py --seconds 0.1 {options}", CHECKOUT, **environment)


@pytest.mark.slow
def test_the_benchmark_runs_at_a_tiny_size_without_a_gpu():
    output = benchmark("--size 64 64 --steps 2")
    assert "No GPU" in output and output.count("| 0.00% / ") == 4


@pytest.mark.cuda
@pytest.mark.slow
def test_cuda_agrees_with_the_cpu(gpus):
    output = benchmark("--size 320 256 --steps 24", CUDA_VISIBLE_DEVICES=gpus, DRONESIFT_WORKERS=4)
    assert "No GPU" not in output and "`cudm`" in output
