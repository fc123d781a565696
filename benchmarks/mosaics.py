"""1080p videos tiled from unseen fixed-camera Halmstad clips: one busy, one quiet.

Each plays its ten seconds forwards and then backwards, so that it loops without a cut.
"""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import pandas as pd
from quadrants import CORNERS, HEIGHT, WIDTH, view_labels

from dronesift.boxes import Array
from dronesift.classes import TARGET
from dronesift.common.files import replacing
from dronesift.dataset.exchange import load_labels
from dronesift.labels.settings import LabelSettings

FPS, FRAMES = 30, 300
LOOP = [*range(FRAMES), *reversed(range(FRAMES))]
CANVAS = 1920, 1080


class Tile(NamedTuple):
    clip: str
    source: tuple[int, int]  # the corner that it is cut from
    size: tuple[int, int]


def drone_clips(folder: Path) -> dict[str, pd.DataFrame]:
    """The unseen drone clips that are long enough, with their labels."""
    catalogue = pd.read_csv(folder / "clips.csv").query("split != 'train'").dropna(subset="scene")
    labels = {
        clip: load_labels(folder / f"{clip}_LABELS.mat", LabelSettings())[0].table
        for clip in catalogue["clip"]
    }
    return {
        clip: table.query("frame < @FRAMES")
        for clip, table in labels.items()
        if table["frame"].nunique() >= FRAMES and (table["label"] == TARGET).any()
    }


def busy_tiles(clips: dict[str, pd.DataFrame]) -> list[Tile]:
    evenly_spaced = list(clips)[:: len(clips) // 6][:6]
    return [Tile(clip, (0, 0), (2 * WIDTH, 2 * HEIGHT)) for clip in evenly_spaced]


def quiet_tiles(clips: dict[str, pd.DataFrame]) -> list[Tile]:
    empty = [
        Tile(clip, corner, (WIDTH, HEIGHT))
        for clip, labels in clips.items()
        for corner in CORNERS.values()
        if view_labels(labels, *corner)["label"].isna().sum() == FRAMES
    ]
    return empty[:: len(empty) // 24][:24]


def place(tiles: list[Tile], number: int) -> tuple[int, int]:
    width, height = tiles[0].size
    row, column = divmod(number, CANVAS[0] // width)
    return column * width, row * height


def write_loop(path: Path, folder: Path, tiles: list[Tile]) -> None:
    pictures = list(_tiled(folder, tiles))
    options = {"b": "4M", "preset": "veryfast", "g": "60"}
    with replacing(path) as scratch, av.open(str(scratch), "w", "mp4") as container:
        stream = container.add_stream("libx264", FPS, options)
        stream.width, stream.height = CANVAS
        for index in LOOP:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pictures[index], "yuv420p")))
        container.mux(stream.encode())


def _tiled(folder: Path, tiles: list[Tile]) -> Iterator[Array]:
    videos = [av.open(str(folder / f"{tile.clip}.mp4")).decode(video=0) for tile in tiles]
    for frames in islice(zip(*videos, strict=False), FRAMES):
        canvas = np.full((CANVAS[1] * 3 // 2, CANVAS[0]), 128, np.uint8)
        for number, (tile, frame) in enumerate(zip(tiles, frames, strict=True)):
            planes = zip(_planes(canvas), _planes(frame.to_ndarray()), (1, 2, 2), strict=True)
            for to, source, step in planes:
                x, y, left, top, w, h = (
                    n // step for n in (*place(tiles, number), *tile.source, *tile.size)
                )
                to[y : y + h, x : x + w] = source[top : top + h, left : left + w]
        yield canvas


def _planes(picture: Array) -> list[Array]:
    height = len(picture) * 2 // 3
    return [picture[:height], *picture[height:].reshape(2, height // 2, -1)]


def repeat(loop: Path, path: Path, minutes: float) -> int:
    """Copy the loop's packets, without encoding again. Returns the number of frames."""
    times = round(minutes * 60 * FPS / len(LOOP))
    with replacing(path) as scratch, av.open(str(scratch), "w", "mp4") as out:
        for turn in range(times):
            with av.open(str(loop)) as source:
                video = source.streams.video[0]
                stream = out.streams.video[0] if turn else out.add_stream_from_template(video)
                shift = round(turn * len(LOOP) / FPS / (video.time_base or 1))
                for packet in source.demux(video):
                    if packet.pts is not None and packet.dts is not None:
                        packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                        packet.stream = stream
                        out.mux(packet)
    return times * len(LOOP)
