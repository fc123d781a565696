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
from typing import NamedTuple

import torch
from torch import Tensor

from dronesift.common.errors import DronesiftError
from dronesift.common.parallel import worker_count
from dronesift.dataset.extraction import extract_frames
from dronesift.dataset.labelling import label_dataset
from dronesift.dataset.videos import index_videos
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

HEADINGS = [
    "Error: float32 / half / rounding alone", "Training samples a second", "Waiting for data", "FPS"
]  # fmt: skip
CPU = torch.device("cpu")
MAX_FLOW_DIFFERENCES = 1e-3  # the share of values that round to the next step
MAX_ERROR = 1e-3  # relative, in float32
ROUNDINGS = 3  # half precision may be off by this many times what rounding alone does on the CPU


def pictures(frames: list[Frame]) -> Tensor:
    return torch.stack([torch.from_numpy(frame.rgb()) for frame in frames])


def flow_differences(frames: list[Frame]) -> float:
    ours, theirs = (
        flows_between(pictures(frames).to(d), FlowSettings()) for d in (CPU, best_device())
    )
    return (ours != theirs.cpu()).float().mean().item()


def round_to_half(model: Model) -> None:
    """Its convolutions' weights and answers, as a GPU's would be."""
    for conv in (module for module in model.modules() if isinstance(module, torch.nn.Conv2d)):
        conv.weight.data = conv.weight.half().float()
        conv.register_forward_hook(lambda _, __, answer: answer.half().float())


@torch.inference_mode()
def outputs(
    stored: StoredModel, frames: list[Frame], device: torch.device, half: bool
) -> list[Tensor]:
    """Every raw answer, less its mean: most of a logit is a bias that any device gets right."""
    model, settings = Model.ready(stored, device), stored.card.model
    assert isinstance(model.detector, Detector)
    if half and device == CPU:
        round_to_half(model)
    with (
        inference_precision(device) if half else torch.backends.cudnn.flags(True, allow_tf32=False)
    ):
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


class Errors(NamedTuple):
    """Against the CPU in float32. Barely trained weights magnify rounding, so that is measured."""

    exact: float
    half: float
    rounding: float

    @property
    def agree(self) -> bool:
        return self.exact <= MAX_ERROR and self.half <= MAX_ERROR + ROUNDINGS * self.rounding


def disagreement(stored: StoredModel, frames: list[Frame]) -> Errors:
    right = outputs(stored, frames, CPU, half=False)

    def error(device: torch.device, half: bool) -> float:
        pairs = zip(right, outputs(stored, frames, device, half), strict=True)
        return torch.stack([(b - a).norm() / a.norm() for a, b in pairs]).max().item()

    return Errors(error(best_device(), False), error(best_device(), True), error(CPU, True))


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
) -> tuple[list[str], float, Errors]:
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
    errors = " / ".join(f"{each:.2%}" for each in error)
    return [errors, ", ".join(rates), ", ".join(waits), f"{fps:.0f}"], fps, error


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
        videos, info, shards = (Path(scratch, name) for name in ("videos", "info", "frames"))
        write_sample(videos, SampleSettings(clips=4, frames=48, size=size))
        index_videos(videos, info)
        extract_frames(videos, info, labels := label_dataset(videos, info, LabelSettings()), shards)
        footage = Footage(labels, shards)
        frames = list(islice(ClipReader(videos / "synthetic_000.mp4"), 48))
        differences = flow_differences(frames[20:22])
        print(f"Flow: {differences:.5%} of values differ from the CPU's", flush=True)
        rows, fps, errors = {}, {}, {}
        for key, detector in preset_detectors("paper").items():
            if key in (options.only or [key]):
                short = shortened(detector, options.steps, size)
                try:
                    rows[key], fps[key], errors[key] = measure(
                        short, footage, frames, Path(scratch, key), options.seconds
                    )
                except (DronesiftError, torch.OutOfMemoryError) as error:
                    rows[key] = [f"Not run. {str(error).splitlines()[0]}", "", "", ""]
                torch.cuda.empty_cache()
                print(key, rows[key], file=sys.stderr, flush=True)
    print(Table("Model", HEADINGS, rows).markdown())
    if {"spatiotemporal", "single_frame"} <= fps.keys():
        print(
            f"spatiotemporal streams at {fps['spatiotemporal'] / fps['single_frame']:.2f} of "
            "single_frame"
        )
    print(f"{time.monotonic() - started:.0f} s in all")
    if not (differences <= MAX_FLOW_DIFFERENCES and all(e.agree for e in errors.values())):
        sys.exit("The GPU and the CPU DISAGREE.")
    if failed := rows.keys() - fps.keys():
        sys.exit(f"Not run: {', '.join(sorted(failed))}.")


if __name__ == "__main__":
    main()
