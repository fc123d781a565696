import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from dronesift.cli.main import app
from dronesift.dataset.extraction import extract_frames
from dronesift.dataset.index import read_index
from dronesift.dataset.videos import index_videos
from dronesift.models.card import ModelCard
from dronesift.models.families import model_settings
from dronesift.simulation.sample import Flight, Landscape
from dronesift.simulation.settings import SampleSettings
from dronesift.video.info import VideoInfo
from dronesift.video.writer import write_video

CHECKOUT = Path(__file__).parents[1]
FORMATS = CHECKOUT / "tests/data/formats"
CASES = CHECKOUT / "tests/data/cases"
VIDEOS = CHECKOUT / "tests/data/videos"
SHARED = CHECKOUT.parent / "shared"
TINY_SAMPLE = SampleSettings(clips=5, frames=48, size=(96, 64))


def shared(path):
    """Public data that the repository may not hold."""
    if not (SHARED / path).exists():
        pytest.skip(f"needs ../shared/{path}, which is not part of the repository")
    return SHARED / path


def cli(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def printed_labels(*arguments):
    return pd.read_csv(io.StringIO(cli("labels", *arguments).stdout))


def info(frames=12, size=(640, 512), fps=30, **changes):
    fields = {
        "times": [n / fps for n in range(frames)],
        "usable_frames": frames,
        "damage": [],
        "image_names": [],
    }
    return VideoInfo(*size, **fields | changes)


def plain_video(path, frames=12, size=(640, 512), shade=128):
    write_video(path, [np.full((size[1], size[0], 3), shade, np.uint8)] * frames)
    return path


def label_table(rows):
    """Rows are clip, frame, label, x, y, w, h, perhaps ignore; or clip, frame if it is empty."""
    columns = ["clip", "frame", "label", "x", "y", "w", "h", "ignore"]
    blank = (None, None, None, np.nan, np.nan, np.nan, np.nan, False)
    return pd.DataFrame([(*row, *blank[len(row) :]) for row in rows], columns=columns).astype(
        {"label": "str", "ignore": bool}
    )


def detection_table(rows):
    return pd.DataFrame(
        rows, columns=["clip", "frame", "label", "x", "y", "w", "h", "score"]
    ).assign(track=range(len(rows)), objectness=lambda table: table["score"])


def flight(start, *legs):
    """Each leg is a place to fly to, and how many frames that takes."""
    frames = np.cumsum([count for _, count in legs])
    path = [
        np.interp(range(frames[-1]), frames, axis)
        for axis in np.transpose([place for place, _ in legs])
    ]
    return Flight("drone", start, np.column_stack(path), span=16, faint=False)


def sky(frames, *flights, seed=3):
    return list(Landscape(256, 192, np.random.default_rng(seed)).film(list(flights), frames))


def model_of(**fields):
    return model_settings(fields)


def build_detector(settings, classes):
    return settings.part("network").build(settings, classes)["detector"]


def card_of(**fields):
    return ModelCard(classes=["drone"], model=fields)


def store_every_frame(raw, folder):
    """Into its `info` and `frames`. Returns how many shards were made."""
    index_videos(raw, folder / "info")
    index = read_index(folder / "info")
    selection = (
        index.assign(frame=index["frames"].map(range)).explode("frame").dropna(subset="frame")
    )
    return extract_frames(raw, folder / "info", selection, folder / "frames")
