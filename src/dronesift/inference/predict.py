"""Stream a model over source videos, and keep what it says as two tables."""

from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch.utils.flop_counter import FlopCounterMode

from dronesift.boxes import XYWH, Detections
from dronesift.common.parallel import map_clips, worker_count
from dronesift.common.settings import ModelSettings, PredictSettings, SearchSettings
from dronesift.dataset.discovery import Clip
from dronesift.inference.stream import Stream
from dronesift.models.detector import build_detector
from dronesift.models.model import Model
from dronesift.models.predictor import Predictor
from dronesift.motion.change_gate import OPERATIONS_PER_PIXEL
from dronesift.video.reader import ClipReader

MAX_WORKERS_PER_GPU = 4


def predict_clips(
    model: Path, frames: Mapping[Clip, set[int]], settings: PredictSettings, search: SearchSettings
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Search the given frames of each clip.

    Returns a row a detection, and a timeline with a row for every frame: whether it was searched,
    the gate's raw scores, and what each network costs there.
    """
    workers = min(worker_count(), MAX_WORKERS_PER_GPU) if torch.cuda.is_available() else None
    results = map_clips(
        partial(_predict_clip, model, settings, search), list(frames.items()), "predict", workers
    )
    detections, timelines = zip(*results, strict=True)
    return pd.concat(detections, ignore_index=True), pd.concat(timelines, ignore_index=True)


def _predict_clip(
    model_file: Path, settings: PredictSettings, search: SearchSettings, job: tuple[Clip, set[int]]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    clip, wanted = job
    model, reader = Model.load(model_file), ClipReader(clip.path)
    model.card = model.card.model_copy(update={"search": search})
    rows, found = [], [Detections.empty()]
    for result in Stream(model, settings, only=wanted).run(reader):
        place = {"clip": clip.name, "frame": result.frame, "time_s": result.time_s}
        rows.append(
            place | {"searched": result.searched, "found": len(result.detections)} | result.measures
        )
        if result.detections:
            found.append(result.detections)
    timeline = pd.DataFrame(rows)
    detections = timeline.loc[
        timeline.index.repeat(timeline.pop("found")), ["clip", "frame", "time_s"]
    ]
    detections["label"] = pd.array(np.concatenate([d.labels for d in found]), dtype="str")
    detections["score"] = np.concatenate([d.scores for d in found])
    detections[XYWH] = np.concatenate([d.boxes for d in found])
    detections["track"] = np.concatenate([d.tracks for d in found])
    facts = reader.facts()
    detections[["width", "height"]] = facts.width, facts.height
    costs = gflop_per_frame(model.card.model, len(model.card.classes), (facts.width, facts.height))
    return detections, timeline.assign(**costs)


@cache
def gflop_per_frame(
    settings: ModelSettings, classes: int, size: tuple[int, int]
) -> dict[str, float]:
    """Counted on networks that hold no memory. Only convolutions count; a multiply-add is two."""
    width, height = settings.resize or size
    pictures = len(settings.offsets) + (settings.window - 1 if settings.input == "flow" else 0)
    with torch.device("meta"):
        window = torch.empty(1, pictures, 3, height, width, dtype=torch.uint8)
        costs = {"detector_gflop": _gflop(build_detector(settings, classes), window)}
        if gate := settings.predictor:
            costs["gate_gflop"] = _gflop(
                Predictor(gate), torch.empty(1, gate.past_frames, 3, *gate.size[::-1])
            )
    if settings.backbone == "sift":
        costs["gate_gflop"] = OPERATIONS_PER_PIXEL * width * height / 1e9
    return costs


def _gflop(network: torch.nn.Module, example: torch.Tensor) -> float:
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        network.eval()(example)
    return counter.get_total_flops() / 1e9
