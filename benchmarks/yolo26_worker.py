"""The Ultralytics side of yolo26.py. It runs in the peer's own environment, without dronesift.

Usage: python yolo26_worker.py FOLDER MINUTES CROP
"""

import csv
import sys
from pathlib import Path

import cv2
from ultralytics import YOLO, settings

MIN_SCORE = 0.005


def starts(length: int, tile: int) -> list[int]:
    """Tiles overlap by a quarter."""
    return sorted({*range(0, max(length - tile, 1), tile * 3 // 4), max(length - tile, 0)})


def main(folder: Path, minutes: float, crop: int) -> None:
    settings.update({"sync": False})
    model = YOLO("yolo26n.yaml")
    model.train(
        data=folder / "data.yaml", project=folder, time=minutes / 60, imgsz=crop, batch=32,
        pretrained=False, val=False, plots=False, amp=False, workers=0, cache="ram",
    )  # fmt: skip
    with (folder / "found.csv").open("w", newline="") as file:
        out = csv.writer(file)
        out.writerow(["mode", "picture", "label", "score", "left", "top", "right", "bottom"])
        for path in sorted((folder / "scored").iterdir()):
            picture = cv2.imread(str(path))
            assert picture is not None
            height, width = picture.shape[:2]
            tiles = [(x, y) for y in starts(height, crop) for x in starts(width, crop)]
            for mode, corners, side in (
                ("whole", [(0, 0)], max(width, height)),
                ("tiled", tiles, crop),
            ):
                views = [picture[y : y + side, x : x + side] for x, y in corners]
                results = model.predict(views, imgsz=side, conf=MIN_SCORE, verbose=False)
                for (x, y), result in zip(corners, results, strict=True):
                    for left, top, right, bottom, score, label in result.boxes.data.tolist():
                        place = [left + x, top + y, right + x, bottom + y]
                        out.writerow([mode, path.stem, result.names[int(label)], score, *place])


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]), int(sys.argv[3]))
