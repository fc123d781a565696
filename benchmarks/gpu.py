"""The `paper` preset on one GPU: does it agree with the CPU, and how fast is it?

It films synthetic 1080p footage, so it needs no data, no DVC and no network. Without a GPU it runs
the same steps on the CPU, which is only worth doing at a small --size.
"""

import argparse
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

import torch
from torch import Tensor

from dronesift.common.parallel import worker_count
from dronesift.dataset.extraction import extract_frames
from dronesift.dataset.labelling import label_dataset
from dronesift.flow.settings import FlowSettings
from dronesift.inference.timing import frames_per_second
from dronesift.labels.settings import LabelSettings
from dronesift.models.card import StoredModel, load_model
from dronesift.models.cudm.frame_predictor import FramePredictor, prediction_errors
from dronesift.models.detector import Detector
from dronesift.models.device import best_device, inference_precision
from dronesift.models.inputs import flows_between
from dronesift.models.model import Model
from dronesift.models.thresholds import Thresholds
from dronesift.models.yolo.sliding_stem import SlidingStem
from dronesift.project.layout import preset_detectors
from dronesift.project.params import DetectorSettings
from dronesift.report.summary import Table
from dronesift.simulation.sample import write_sample
from dronesift.simulation.settings import SampleSettings
from dronesift.training.footage import Footage
from dronesift.training.train import train_model
from dronesift.video.frame import Frame
from dronesift.video.reader import ClipReader

CPU = torch.device("cpu")
MAX_FLOW_DIFFERENCES = 1e-3  # the share of values that round to the next step
MAX_ERROR = 0.02  # relative, of half precision against float32


def pictures(frames: list[Frame]) -> Tensor:
    return torch.stack([torch.from_numpy(frame.rgb()) for frame in frames])


def flow_differences(frames: list[Frame]) -> float:
    ours, theirs = (
        flows_between(pictures(frames).to(d), FlowSettings()) for d in (CPU, best_device())
    )
    return (ours != theirs.cpu()).float().mean().item()


@torch.inference_mode()
def outputs(stored: StoredModel, frames: list[Frame], device: torch.device) -> list[Tensor]:
    """Every raw answer, less its mean: most of a logit is a bias that any device gets right."""
    model, settings = Model.ready(stored, device), stored.card.model
    assert isinstance(model.detector, Detector)
    with inference_precision(device):
        features = SlidingStem(model)(frames[: len(settings.offsets)])
        found = model.detector.head(model.detector.backbone(features))
        answers = [found.objectness, found.classes, found.boxes[..., 2:] - found.boxes[..., :2]]
        answers = [answer - answer.mean() for answer in answers]
        if isinstance(predictor := getattr(model, "predictor", None), FramePredictor):
            gate = predictor.settings
            window = pictures(frames[: gate.past_frames + 1])[
                None, ..., : gate.size[1], : gate.size[0]
            ]
            answers.append(prediction_errors(predictor, window.to(device))["intensity"])
    return [answer.float().cpu() for answer in answers]


def disagreement(stored: StoredModel, frames: list[Frame]) -> float:
    pairs = zip(outputs(stored, frames, CPU), outputs(stored, frames, best_device()), strict=True)
    return (
        torch.stack([(theirs - ours).norm() / ours.norm() for ours, theirs in pairs]).max().item()
    )


def shortened(detector: DetectorSettings, steps: int, size: tuple[int, int]) -> DetectorSettings:
    fields = detector.model_dump(exclude={"search"})
    for schedule in filter(None, (fields["train"], fields["train"].get("predictor"))):
        schedule.update(steps=steps, epochs=None)
    for part, key in ((fields["model"], "resize"), (fields["model"].get("predictor"), "size")):
        if part:
            part[key] = tuple(map(min, part[key], size))
    return DetectorSettings.model_validate(fields | {"search": {}})


def measure(
    detector: DetectorSettings, footage: Footage, frames: list[Frame], folder: Path, seconds: float
) -> tuple[dict[str, str], float, float]:
    """A table row, the model's FPS, and its disagreement with the CPU."""
    trained, histories = train_model(
        footage, detector.model, detector.train, FlowSettings(), folder
    )
    trained.save(folder / "model.safetensors")
    model = load_model(folder / "model.safetensors").with_card(thresholds=Thresholds(score=0.25))
    rates, waits = [], []
    for network, history in histories.items():
        schedule = getattr(detector.train, network, detector.train)
        steady = slice(len(history.seconds) // 3, None)  # the loaders' head start has gone by then
        spent = sum(history.seconds[steady])
        rates.append(f"{schedule.batch * len(history.seconds[steady]) / spent:.0f}")
        waits.append(f"{sum(history.waiting_s[steady]) / spent:.1%}")
    error, fps = disagreement(model, frames), frames_per_second(model, frames, seconds)
    row = {
        "Error against the CPU": f"{error:.2%}",
        "Training samples a second": ", ".join(rates),
        "Waiting for data": ", ".join(waits),
        "FPS": f"{fps:.0f}",
    }
    return row, fps, error


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, nargs=2, default=(1920, 1080), metavar=("W", "H"))
    parser.add_argument("--steps", type=int, default=144, help="of training, for each network")
    parser.add_argument("--seconds", type=float, default=3, help="of streaming, for each model")
    parser.add_argument("--only", nargs="+", metavar="KEY")
    options = parser.parse_args()
    size, started, cuda = tuple(options.size), time.monotonic(), torch.cuda.is_available()
    card = torch.cuda.get_device_name() if cuda else "No GPU: the CPU stands in"
    print(
        f"{card}, {worker_count()} cores, torch {torch.__version__}, synthetic {size}", flush=True
    )

    with tempfile.TemporaryDirectory() as scratch:
        videos, shards = Path(scratch, "videos"), Path(scratch, "frames")
        write_sample(videos, SampleSettings(clips=4, frames=48, size=size))
        extract_frames(videos, shards)
        footage = Footage(label_dataset(videos, shards, LabelSettings()), shards)
        frames = list(islice(ClipReader(videos / "synthetic_000.mp4"), 48))
        differences = flow_differences(frames[20:22])
        print(f"Flow: {differences:.5%} of values differ from the CPU's", flush=True)
        rows, fps, errors = {}, {}, {}
        for key, detector in preset_detectors("paper").items():
            if key in (options.only or [key]):
                short = shortened(detector, options.steps, size)
                row, fps[key], errors[key] = measure(
                    short, footage, frames, Path(scratch, key), options.seconds
                )
                rows[key] = list(row.values())
                print(key, row, file=sys.stderr, flush=True)
    print(Table("Model", list(row), rows).markdown())
    if {"spatiotemporal", "single_frame"} <= fps.keys():
        print(
            f"spatiotemporal streams at {fps['spatiotemporal'] / fps['single_frame']:.2f} of "
            "single_frame"
        )
    print(f"{time.monotonic() - started:.0f} s in all")
    if not (differences <= MAX_FLOW_DIFFERENCES and all(e <= MAX_ERROR for e in errors.values())):
        sys.exit("The GPU and the CPU DISAGREE.")


if __name__ == "__main__":
    main()
