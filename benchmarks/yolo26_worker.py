"""The Ultralytics side of yolo26.py. It runs in the peer's own environment, without dronesift.

Usage: python yolo26_worker.py FOLDER MINUTES CROP VIDEO...
"""

import csv
import sys
from pathlib import Path

from ultralytics import YOLO, settings

MIN_SCORE = 0.005
# What it picks for a short run with four classes. Given a time, it picks MuSGD, whose bfloat16
# products would take most of that time on a CPU without them.
ADAMW = {"optimizer": "AdamW", "lr0": 0.00125, "momentum": 0.9, "warmup_bias_lr": 0}


def main(folder: Path, minutes: float, crop: int, videos: list[str]) -> None:
    settings.update({"sync": False})
    if not (weights := folder / "trained.pt").exists():
        model = YOLO("yolo26n.yaml")
        model.train(
            data=folder / "data.yaml", project=folder, time=minutes / 60, imgsz=crop, batch=32,
            pretrained=False, val=False, plots=False, amp=False, workers=0, cache="ram", **ADAMW,
        )  # fmt: skip
        model.save(weights)
    model = YOLO(weights)
    with (folder / "found.csv").open("w", newline="") as file:
        out = csv.writer(file)
        out.writerow(["clip", "frame", "left", "top", "right", "bottom", "score", "number"])
        for video in videos:
            results = model.predict(video, imgsz=640, conf=MIN_SCORE, verbose=False, stream=True)
            for frame, result in enumerate(results):
                out.writerows([Path(video).stem, frame, *row] for row in result.boxes.data.tolist())


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]), int(sys.argv[3]), sys.argv[4:])
