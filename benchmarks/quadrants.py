"""Cut each visible Halmstad drone clip into four views, which a drone enters and leaves.

The clips themselves have almost no empty frame, so a gate has nothing to skip there. A view's frame
has a box that is wholly inside it, or is empty when none touches it, and is otherwise unlabelled.
"""

from functools import partial
from pathlib import Path

import av
import numpy as np
import pandas as pd

from dronesift.boxes import XYWH, areas, intersections
from dronesift.classes import TARGET
from dronesift.common.files import replacing, write_text
from dronesift.common.parallel import map_clips
from dronesift.common.tables import csv_text
from dronesift.dataset.exchange import load_labels
from dronesift.labels.settings import LabelSettings

WIDTH, HEIGHT = 320, 256
CORNERS = {"nw": (0, 0), "ne": (WIDTH, 0), "sw": (0, HEIGHT), "se": (WIDTH, HEIGHT)}


def view_labels(labels: pd.DataFrame, left: int, top: int) -> pd.DataFrame:
    boxes = labels.dropna(subset="label")
    places = boxes[XYWH].to_numpy()
    inside = intersections(places, np.array([[left, top, WIDTH, HEIGHT]]))[:, 0] / areas(places)
    whole, cut = boxes[inside > 1 - 1e-9], boxes["frame"][(inside > 0) & (inside <= 1 - 1e-9)]
    frames = labels.loc[~labels["frame"].isin(cut), ["frame"]].drop_duplicates()
    moved = whole.assign(x=whole["x"] - left, y=whole["y"] - top)
    return frames.merge(moved[["frame", "label", *XYWH]], how="left").round(3)


def write_view(path: Path, pictures: list[np.ndarray], left: int, top: int) -> None:
    """Lossless, and in the source's own YUV planes."""
    with replacing(path) as scratch, av.open(str(scratch), "w", "mp4") as container:
        stream = container.add_stream(
            "libx264", 30, {"qp": "0", "preset": "ultrafast", "threads": "1"}
        )
        stream.width, stream.height = WIDTH, HEIGHT
        for picture in pictures:
            luma, chroma = picture[: 2 * HEIGHT], picture[2 * HEIGHT :].reshape(2, HEIGHT, WIDTH)
            planes = [
                luma[top : top + HEIGHT, left : left + WIDTH],
                chroma[:, top // 2 : (top + HEIGHT) // 2, left // 2 : (left + WIDTH) // 2].reshape(
                    -1, WIDTH
                ),
            ]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.vstack(planes), "yuv420p")))
        container.mux(stream.encode())


def cut_clip(source: Path, out: Path, clip: str) -> bool:
    labels = load_labels(source / f"{clip}_LABELS.mat", LabelSettings())[0].table
    if not (labels["label"] == TARGET).any():
        return False
    with av.open(str(source / f"{clip}.mp4")) as video:
        pictures = [frame.to_ndarray(format="yuv420p") for frame in video.decode(video=0)]
    for name, corner in CORNERS.items():
        write_view(out / f"{clip}_{name}.mp4", pictures, *corner)
        write_text(out / f"{clip}_{name}.csv", csv_text(view_labels(labels, *corner)))
    return True


def build_quadrants(source: Path, out: Path) -> None:
    catalogue = pd.read_csv(source / "clips.csv")
    catalogue = catalogue[
        map_clips(partial(cut_clip, source, out), list(catalogue["clip"]), "cutting")
    ]
    views = [catalogue.assign(clip=catalogue["clip"] + f"_{name}") for name in CORNERS]
    write_text(out / "clips.csv", csv_text(pd.concat(views)))
