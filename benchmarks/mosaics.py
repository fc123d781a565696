"""1080p videos tiled from real clips: busy and quiet skies from Halmstad, and a street.

Each tile plays forwards and then backwards, so that it loops without a cut.
"""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
import pandas as pd
from quadrants import CORNERS, HEIGHT, WIDTH, view_labels

from dronesift.boxes import Array
from dronesift.classes import TARGET
from dronesift.common.files import replacing
from dronesift.dataset.exchange import load_labels
from dronesift.labels.settings import LabelSettings
from dronesift.video.reader import ClipReader

FPS, FRAMES = 30, 300
LOOP = [*range(FRAMES), *reversed(range(FRAMES))]
CANVAS = 1920, 1080
STREET = "intel_cars", "bgslib_video02", "pets2001_campus", "climeye_windy3", "cdnet_fall"
STREET_FPS, STREET_FRAMES, STREET_TILE = 25, 1500, (640, 360)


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


def street_skies(clips: dict[str, pd.DataFrame]) -> list[Tile]:
    """The first has a drone all the time, and the others never."""
    top = {clip: (labels["y"] + labels["h"]).max() for clip, labels in clips.items()}
    drone = next(clip for clip in clips if top[clip] < STREET_TILE[1])
    return [Tile(drone, (0, 0), STREET_TILE), *quiet_tiles(clips)[:12:6]]


def place(tiles: list[Tile], number: int) -> tuple[int, int]:
    width, height = tiles[0].size
    row, column = divmod(number, CANVAS[0] // width)
    return column * width, row * height


def write_loop(path: Path, folder: Path, tiles: list[Tile]) -> None:
    pictures = list(_tiled(folder, tiles))
    encode(path, (av.VideoFrame.from_ndarray(pictures[n], "yuv420p") for n in LOOP), FPS)


def encode(path: Path, pictures: Iterable[av.VideoFrame], fps: int) -> None:
    options = {"b": "4M", "preset": "veryfast", "g": str(2 * fps)}
    with replacing(path) as scratch, av.open(str(scratch), "w", "mp4") as container:
        stream = container.add_stream("libx264", fps, options)
        stream.width, stream.height = CANVAS
        for picture in pictures:
            container.mux(stream.encode(picture))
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
    with av.open(str(loop)) as source:
        frames, seconds = source.streams.video[0].frames, (source.duration or 0) / av.time_base
    times = round(minutes * 60 / seconds)
    with replacing(path) as scratch, av.open(str(scratch), "w", "mp4") as out:
        for turn in range(times):
            with av.open(str(loop)) as source:
                video = source.streams.video[0]
                stream = out.streams.video[0] if turn else out.add_stream_from_template(video)
                shift = round(turn * seconds / (video.time_base or 1))
                for packet in source.demux(video):
                    if packet.pts is not None and packet.dts is not None:
                        packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                        packet.stream = stream
                        out.mux(packet)
    return times * frames


def write_street(path: Path, ground: Path, clips: Path, skies: list[Tile]) -> None:
    """Ground clips of other cameras, under three skies. Only the first sky has a drone."""
    tiles = [_street_tile(next(ground.glob(f"{name}.*"))) for name in STREET]
    tiles = [_street_tile(clips / f"{tile.clip}.mp4", tile) for tile in skies] + tiles
    tiles.append([picture[:, ::-1] for picture in tiles[4]])

    def pictures() -> Iterator[av.VideoFrame]:
        for n in range(STREET_FRAMES):
            shown = [tile[_to_and_fro(n, len(tile))] for tile in tiles]
            rows = [np.hstack(shown[start : start + 3]) for start in (0, 3, 6)]
            yield av.VideoFrame.from_ndarray(np.vstack(rows), "rgb24")

    encode(path, pictures(), STREET_FPS)


def _street_tile(video: Path, part: Tile | None = None) -> list[Array]:
    """At its own speed, whatever its frame rate."""
    pictures: list[Array] = []
    for frame in ClipReader(video):
        picture = frame.rgb((*part.source, *part.size) if part else None).transpose(1, 2, 0)
        picture = cv2.resize(picture, STREET_TILE, interpolation=cv2.INTER_AREA)
        pictures += [picture] * (int(frame.time_s * STREET_FPS) + 1 - len(pictures))
        if len(pictures) > STREET_FRAMES // 2:
            break
    # A whole number of turns, so that the minute loops without a cut.
    turn = max(n for n in range(1, len(pictures)) if STREET_FRAMES % (2 * n) == 0)
    return pictures[: turn + 1]


def _to_and_fro(frame: int, length: int) -> int:
    turn = length - 1
    return turn - abs(frame % (2 * turn) - turn)
