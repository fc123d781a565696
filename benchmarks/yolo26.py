"""Train Ultralytics YOLO26n on a project's training split, and score it like the others.

It trains from scratch, with its own augmentation, on native-resolution crops from sift's sampler.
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
from torchvision.ops import batched_nms

from dronesift.boxes import NO_TRACK
from dronesift.classes import TARGET
from dronesift.common.files import write_text
from dronesift.common.progress import progress
from dronesift.dataset.index import open_shards, read_index
from dronesift.dataset.split import labels_in
from dronesift.evaluation.evaluate import evaluate
from dronesift.flow.settings import FlowSettings
from dronesift.models.card import ModelCard
from dronesift.models.settings import TrainSettings
from dronesift.models.thresholds import ThresholdSettings
from dronesift.models.yolo.settings import YoloSettings
from dronesift.project.params import read_params
from dronesift.report.drawing import write_picture
from dronesift.report.summary import summary_page
from dronesift.tracking.linking import linked
from dronesift.training.footage import Footage
from dronesift.training.sampling import DetectorBatches

PEER = "ultralytics==8.4.*", "onnx", "onnxruntime", "onnxscript", "openvino"
OFFLINE = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false"}
CROPS = 12_000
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


def merged(found: pd.DataFrame, nms_iou: float) -> pd.DataFrame:
    """Overlapping tiles find one object several times."""
    parts = []
    for _, rows in found.groupby("picture"):
        boxes = torch.tensor(rows[CORNERS].to_numpy())
        scores = torch.tensor(rows["score"].to_numpy())
        parts.append(
            rows.iloc[
                batched_nms(
                    boxes, scores, torch.tensor(rows["label"].factorize()[0]), nms_iou
                ).numpy()
            ]
        )
    kept = pd.concat(parts)
    return kept.assign(
        track=NO_TRACK,
        x=kept["left"],
        y=kept["top"],
        w=kept["right"] - kept["left"],
        h=kept["bottom"] - kept["top"],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path, help="one where `dvc repro evaluate@sift` has run")
    parser.add_argument("--minutes", type=float, required=True, help="as long as sift trained")
    parser.add_argument("--crop", type=int, default=160, help="its strides need more than sift's")
    parser.add_argument("--venv", type=Path, default=Path("halmstad/peer-venv"))
    options = parser.parse_args()
    data, work = options.project / "data", options.project.absolute().with_suffix(".yolo26")
    params = read_params(options.project / "params.yaml")
    write_crops(
        Footage(labels_in(data, "train"), data / "frames"),
        params.detectors["sift"].train,
        options.crop,
        work,
    )

    scored = pd.read_parquet(data / "timelines/sift.parquet").query("scored")
    scored = scored[["clip", "frame", "time_s", "searched", "scored"]]
    shards = open_shards(data / "frames", set(scored["clip"]))
    for picture, clip, frame, *_ in scored.itertuples():
        write_picture(
            work / f"scored/{picture}.png", shards[clip].read([frame])[0].transpose(1, 2, 0)
        )
    worker = [
        peer_python(options.venv),
        Path(__file__).with_name("yolo26_worker.py"),
        work,
        options.minutes,
        options.crop,
    ]
    offline = OFFLINE | {"YOLO_CONFIG_DIR": str(work)}
    subprocess.run(list(map(str, worker)), env=os.environ | offline, check=True)

    unseen = labels_in(data, "val", "test").merge(read_index(data / "frames")[["clip", "content"]])
    details = {}
    for mode, found in pd.read_csv(work / "found.csv").groupby("mode"):
        found = merged(found, params.predict.nms_iou).join(scored[["clip", "frame"]], on="picture")
        found = found.assign(objectness=found["score"]).join(scored["time_s"], on="picture")
        for _, rows in found.groupby("clip"):
            found.loc[rows.index, "track"] = linked(rows, rows["time_s"].to_numpy(), None)
        card = ModelCard(classes=(TARGET,), model=YoloSettings())
        _, evaluation = evaluate(found, scored, unseen, ThresholdSettings(), card)
        details[f"yolo26n {mode}"] = evaluation.details
    print(summary_page(details))


if __name__ == "__main__":
    main()
