"""Train Ultralytics YOLO26n on a project's training split, and score it like the others.

It trains from scratch, with its own augmentation, on native-resolution crops from sift's sampler.
Its boxes are scored as they are, and again after our tracker.
Ultralytics is AGPL, so it is installed into an environment of its own and never imported here.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from dronesift.boxes import Array
from dronesift.common.files import write_text
from dronesift.common.progress import progress
from dronesift.dataset.discovery import find_clips
from dronesift.dataset.index import read_index
from dronesift.dataset.split import labels_in, scored_frames
from dronesift.detections import Detections
from dronesift.evaluation.evaluate import evaluate
from dronesift.flow.settings import FlowSettings
from dronesift.inference.predict import predict_clip
from dronesift.models.baselines.network import objects
from dronesift.models.card import ModelCard
from dronesift.models.search import Finding, SearchSettings
from dronesift.models.settings import TrainSettings
from dronesift.models.thresholds import ThresholdSettings
from dronesift.models.weights import ModelFile
from dronesift.models.yolo.settings import YoloSettings
from dronesift.project.params import read_params
from dronesift.report.drawing import write_picture
from dronesift.report.summary import summary_page
from dronesift.training.footage import Footage
from dronesift.training.sampling import DetectorBatches
from dronesift.video.window import Window

PEER = "ultralytics==8.4.*", "onnx", "onnxruntime", "onnxscript", "openvino"
OFFLINE = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false"}
CROPS = 24_000
CORNERS = ["left", "top", "right", "bottom"]


def peer_python(folder: Path) -> Path:
    if not (python := folder.absolute() / "bin/python").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *PEER], check=True)
    return python


def write_crops(footage: Footage, like: TrainSettings, crop: int, folder: Path) -> None:
    shares = like.model_dump(include={"background_share", "class_balance", "clutter_share"})
    batches = DetectorBatches(
        footage,
        YoloSettings(),
        TrainSettings(steps=1, crop=crop, colour_jitter=0, **shares),
        FlowSettings(),
    )
    for number in progress(range(CROPS), "crops", CROPS):
        pictures, targets = (tensor.numpy() for tensor in batches.batch(number, [0]))
        boxes = targets[:, 1:6]
        corners = boxes[:, 1:].clip(0, crop) / crop
        rows = np.column_stack(
            [(corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]]
        )
        lines = (
            f"{label:.0f} {' '.join(map(str, row))}\n"
            for label, row in zip(boxes[:, 0], rows, strict=True)
            if label >= 0
        )
        # It validates after the last epoch whatever it is told, so it needs a few for that.
        for part in ("train", "val") if number < 32 else ("train",):
            write_picture(folder / f"images/{part}/{number}.png", pictures[0, 0].transpose(1, 2, 0))
        write_text(folder / f"labels/train/{number}.txt", "".join(lines))
    data = {
        "path": str(folder),
        "train": "images/train",
        "val": "images/val",
        "names": footage.classes,
    }
    write_text(folder / "data.yaml", json.dumps(data))


class StoredSearch:
    """What YOLO26n found in one clip, for the stream to take as it would any detector's boxes."""

    delay = 0

    def __init__(self, found: pd.DataFrame, classes: tuple[str, ...], nms_iou: float) -> None:
        self.frames, self.classes, self.nms_iou = (
            dict(list(found.groupby("frame"))),
            classes,
            nms_iou,
        )

    def look(
        self, window: Window, expected: Array, wanted: bool, hidden: Array | None
    ) -> list[Finding]:
        if (rows := self.frames.get(window.middle.index)) is None or not wanted:
            return [Finding(Detections.empty(self.classes), float(wanted), wanted, {})]
        columns = (torch.tensor(rows[c].to_numpy()) for c in (CORNERS, "score", "number"))
        corners, scores, numbers = columns
        found = objects(corners, scores, numbers.long(), len(self.classes), self.nms_iou)
        boxes, objectness, chances = (tensor.double().numpy() for tensor in found)
        boxes[:, 2:] -= boxes[:, :2]
        return [
            Finding(Detections.untracked(self.classes, boxes, objectness, chances), 1, True, {})
        ]

    def finish(self) -> list[Finding]:
        return []


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path, help="one where `dvc repro evaluate@sift` has run")
    parser.add_argument("--minutes", type=float, required=True, help="as long as sift trained")
    parser.add_argument("--crop", type=int, default=160, help="its strides need more than sift's")
    parser.add_argument("--venv", type=Path, default=Path("halmstad/peer-venv"))
    options = parser.parse_args()
    data, work = options.project / "data", options.project.absolute().with_suffix(".yolo26")
    params = read_params(options.project / "params.yaml")
    footage = Footage(labels_in(data, "train"), data / "frames")
    if not (work / "data.yaml").exists():
        write_crops(footage, params.detectors["sift"].train, options.crop, work)
    clips = {clip.name: clip for clip in find_clips(options.project / params.data.path)}
    scored = scored_frames(data, params.predict.every).groupby("clip")["frame"]
    jobs = [(clips[name], set(frames)) for name, frames in scored]
    worker: list[object] = [peer_python(options.venv), Path(__file__).with_name("yolo26_worker.py")]
    worker += [work, options.minutes, options.crop, *(clip.path for clip, _ in jobs)]
    offline = OFFLINE | {"YOLO_CONFIG_DIR": str(work)}
    subprocess.run(list(map(str, worker)), env=os.environ | offline, check=True)

    unseen = labels_in(data, "val", "test").merge(read_index(data / "frames")[["clip", "content"]])
    found, classes, details = pd.read_csv(work / "found.csv"), tuple(footage.classes), {}
    for name, tracks in ("yolo26n", False), ("yolo26n with tracks", True):
        card = ModelCard(
            classes=classes, model=YoloSettings(), search=SearchSettings(tracks=tracks)
        )
        tables = []
        for clip, frames in progress(jobs, name, len(jobs)):
            search = StoredSearch(
                found[found["clip"] == clip.name], classes, params.predict.nms_iou
            )
            tables.append(predict_clip(ModelFile(card, {}), params.predict, (clip, frames), search))
        boxes, timeline = (pd.concat(t, ignore_index=True) for t in zip(*tables, strict=True))
        details[name] = evaluate(boxes, timeline, unseen, ThresholdSettings(), card)[1].details
    print(summary_page(details))


if __name__ == "__main__":
    main()
