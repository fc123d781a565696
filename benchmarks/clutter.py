"""A fair trial of the first paper's claim: does motion help to find faint drones in clutter?

Its three inputs train on rendered drones over the ground in Halmstad's training clips. They are
scored on rendered drones over other cameras' ground, and on the real SIDD clips. Each clip is
written in grey and at one frame rate, so that a window always holds nine frames in a row.
"""

import argparse
from collections.abc import Iterator
from itertools import islice, product
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import pandas as pd
from cameras import GROUND, labels_of
from halmstad import catalogue_of, files_of, reproduce, set_params
from studies import INPUTS

from dronesift.boxes import XYWH, Array
from dronesift.classes import TARGET
from dronesift.common.errors import exit_on_error
from dronesift.common.files import write_text
from dronesift.common.parallel import map_clips
from dronesift.common.tables import csv_text
from dronesift.dataset.discovery import videos_among
from dronesift.dataset.split import scored_frames
from dronesift.evaluation.detection import Scorer
from dronesift.project.layout import init_project, upgrade_project
from dronesift.project.params import read_params
from dronesift.report.summary import Table, cell
from dronesift.simulation.actors import Actor
from dronesift.simulation.flyers import FLYERS
from dronesift.video.reader import ClipReader
from dronesift.video.writer import write_video

CONTRASTS = 12, 25, 50  # grey levels, against the mean of what is behind it
SPANS_PX = 6, 12, 24
MARGIN_PX = 6  # that a label has round its drone
FRAMES, FPS, TAKES = 100, 30, 4  # `TAKES` are of each ground clip, with other drones
VIEW = 320, 256  # of a training clip


class Take(NamedTuple):
    video: Path
    name: str
    split: str
    seed: int
    labels: pd.DataFrame | None = None  # of what really flies in it
    stride: int = 1


def greys(video: Path, stride: int = 1, count: int | None = None) -> Iterator[Array]:
    for frame in islice(islice(ClipReader(video), 0, None, stride), count):
        yield cv2.cvtColor(frame.shrunk(max(frame.size)), cv2.COLOR_RGB2GRAY).astype(np.float32)


def write_greys(path: Path, pictures: Iterator[Array] | list[Array]) -> None:
    write_video(path, (cv2.merge([cv2.convertScaleAbs(p.clip(0))] * 3) for p in pictures), FPS)


def detail_of(picture: Array) -> Array:
    return cv2.blur(abs(cv2.Laplacian(picture, cv2.CV_32F)), (25, 25)).astype(float) ** 2


def fly(pictures: list[Array], span: int, contrast: int, rng: np.random.Generator) -> Array:
    """A drone that circles over some detail, drawn into the pictures. Returns its boxes."""
    detail, size = detail_of(pictures[0]), np.array(pictures[0].shape[::-1])
    spot = rng.choice(detail.size, p=detail.ravel() / detail.sum())
    reach = np.minimum(rng.uniform(10, 40, 2), size / 2 - span)
    middle = np.clip(np.unravel_index(spot, detail.shape)[::-1], reach + span, size - reach - span)
    turns, phases = rng.uniform(0.3, 3, 2) / reach, rng.uniform(0, 7, 2)  # up to 3 px a frame
    actor, step = Actor(FLYERS[0], middle, span, rng), contrast * rng.choice([-1, 1])
    actor.hold_course()
    actor.colour, boxes = np.ones(3), []
    for number, picture in enumerate(pictures):
        actor.place = middle + reach * np.sin(turns * number + phases)
        boxes.append(actor.draw(cover := np.zeros((*picture.shape, 3), np.float32), number / FPS))
        behind = cv2.getRectSubPix(picture, (2 * span, 2 * span), actor.place.tolist()).mean()
        level = behind + (step if 0 <= behind + step <= 255 else -step)
        picture += np.minimum(1.5 * cover[..., 1], 1) * (level - picture)
    return boxes + MARGIN_PX * np.array([-0.5, -0.5, 1, 1])


def write_take(job: tuple[Take, Path]) -> pd.DataFrame:
    """Returns its labels, with each drone's `span` and `contrast`."""
    take, folder = job
    rng, pictures = np.random.default_rng(take.seed), list(greys(take.video, take.stride, FRAMES))
    tables = []
    if take.labels is not None:  # the part with most ground; what really flies there is ignored
        height, width = pictures[0].shape
        corners = product(range(0, width, VIEW[0]), range(0, height, VIEW[1]))
        detail = detail_of(pictures[0])
        x, y = max(corners, key=lambda c: detail[c[1] :, c[0] :][: VIEW[1], : VIEW[0]].sum())
        pictures = [picture[y : y + VIEW[1], x : x + VIEW[0]].copy() for picture in pictures]
        real = take.labels[take.labels["frame"] % take.stride == 0].dropna(subset="label")
        real = real.assign(frame=real["frame"] // take.stride, x=real["x"] - x, y=real["y"] - y)
        shown = real["x"].between(0, VIEW[0] - 2) & real["y"].between(0, VIEW[1] - 2)
        tables.append(real[shown & (real["frame"] < len(pictures))].assign(ignore=True))
    kinds = list(product(SPANS_PX, CONTRASTS))
    for span, contrast in rng.permutation(kinds)[: pictures[0].size // 12_000 + 1].tolist():
        boxes = pd.DataFrame(fly(pictures, span, contrast, rng), columns=XYWH)
        boxes = boxes.reset_index(names="frame").assign(label=TARGET, ignore=False)
        tables.append(boxes.assign(span=span, contrast=contrast))
    write_greys(folder / f"{take.name}.mp4", pictures)
    return pd.concat(tables).assign(clip=take.name, split=take.split)


def write_set(halmstad: Path, elsewhere: Path, folder: Path) -> pd.DataFrame:
    splits = catalogue_of("both").set_index("clip")["split"]
    takes: list[Take] = []
    for clip, files in files_of(splits.index[splits != "test"], halmstad).items():
        labels = labels_of({clip: files.labels})
        if (labels["label"] == TARGET).any():  # these are from a fixed camera
            stride = (1, 1, 3)[len(takes) % 3]
            takes.append(Take(files.video, clip, splits[clip], len(takes), labels, stride))
    others = videos_among(sorted((elsewhere / "no_drone").iterdir()))
    for video, number in product((v for v in others if v.stem.startswith(GROUND)), range(TAKES)):
        takes.append(Take(video, f"{video.stem}_{number}", "test", len(takes)))
    tables = map_clips(write_take, [(take, folder) for take in takes], "rendering")
    for video in sorted(elsewhere.glob("drones/sidd_*.mp4")):
        write_greys(folder / video.name, greys(video))
        tables.append(labels_of({video.stem: video.with_suffix(".csv")}).assign(split="test"))
    labels = pd.concat(tables, ignore_index=True)
    for clip, rows in labels.groupby("clip"):
        write_text(folder / f"{clip}.csv", csv_text(rows[["frame", "label", *XYWH, "ignore"]]))
    write_text(folder / "clips.csv", csv_text(labels[["clip", "split"]].drop_duplicates()))
    return labels


def slices(labels: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """In each, the drones of other kinds are ignored."""
    rendered = labels[labels["span"].notna()]
    yield "Real: SIDD", labels[labels["span"].isna()]
    yield "Rendered: all", rendered
    for column, values, unit in ("contrast", CONTRASTS, "grey levels"), ("span", SPANS_PX, "px"):
        for value in values:
            yield f"{value} {unit}", rendered.assign(ignore=rendered[column] != value)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--halmstad", type=Path, required=True, help="a copy of its clips")
    parser.add_argument("--elsewhere", type=Path, required=True)
    parser.add_argument("--out", type=Path, default=Path("halmstad"))
    options = parser.parse_args()
    clips, project = options.out / "clutter-clips", options.out / "clutter"
    if (truth := options.out / "clutter.parquet").exists():
        upgrade_project(project)
    else:
        labels = write_set(options.halmstad, options.elsewhere, clips)
        init_project(project, clips, "cpu", INPUTS)
        set_params(project, {"predict": {"every": 4}})
        labels.to_parquet(truth)
    reproduce(project)

    data, every = project / "data", read_params(project / "params.yaml").predict.every
    labels = pd.read_parquet(truth).query("split == 'test'").merge(scored_frames(data, every))
    found = {key: pd.read_parquet(data / f"predictions/{key}.parquet") for key in INPUTS}

    def loose_ap(scorer: Scorer) -> str:
        return cell(scorer.headline(0)["ap_loose"], scorer.intervals()["ap_loose"])

    rows = {
        name: [loose_ap(Scorer(found[k], part)) for k in INPUTS] for name, part in slices(labels)
    }
    print(Table("Loose drone AP", list(INPUTS), rows).markdown())


if __name__ == "__main__":
    with exit_on_error():
        main()
