"""Frames of a clip in one lossless file, from which any crop of any frames reads quickly.

A shard is an ordinary `.npz`. Each `chunk_N` holds `CHUNK` frames as a table of offsets and
one zstd block per `TILE` x `TILE` tile. A crop decodes only the tiles under it, so training can
draw every sample at random and needs no shuffle buffer. docs/architecture.md has the details.
"""

import json
import zipfile
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from dronesift.boxes import Array, Region
from dronesift.common.errors import DronesiftError
from dronesift.common.files import replacing
from dronesift.common.kernels import kernel

FORMAT_VERSION = 2
CHUNK = 16
TILE = 64

_zstd = pa.Codec("zstd", 6)  # higher levels take much longer, and save little more


def write_shard(
    path: Path,
    pictures: Iterable[Array],
    notes: Callable[[], dict[str, Any]] = dict,
    numbers: list[int] | None = None,
) -> None:
    """Store pictures of one shape: RGB (3, h, w) uint8, or flow (2, h, w) int8.

    `notes` is called after the last picture, and comes back as `Shard.notes`. `numbers` says which
    of the clip's frames they are, in order; by default, its first.
    """
    remaining = iter(pictures)
    header: dict[str, Any] = {
        "version": FORMAT_VERSION,
        "frames": 0,
        "shape": [0, 0, 0],
        "dtype": "u1",
        "numbers": numbers,
    }
    starts: list[int] = []
    with replacing(path) as scratch, scratch.open("wb") as file, zipfile.ZipFile(file, "w") as npz:

        def add(name: str, content: bytes) -> int:
            # A bare ZipInfo has a fixed date, so equal pictures give equal files.
            with npz.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.frombuffer(content, np.uint8))
                return file.tell() - len(content)

        while chunk := list(islice(remaining, CHUNK)):
            starts.append(add(f"chunk_{len(starts)}", encode_chunk(chunk)))
            header["frames"] += len(chunk)
            header.update(shape=chunk[0].shape, dtype=chunk[0].dtype.str)
        add("header", json.dumps(header | {"starts": starts, "notes": notes()}).encode())


def encode_chunk(chunk: list[Array]) -> bytes:
    channels, height, width = chunk[0].shape
    blocks = []
    for top in range(0, height, TILE):
        band = np.stack([picture[:, top : top + TILE] for picture in chunk]).view(np.uint8)
        if channels == 3:  # what changes is small and mostly grey; uint8 wraps, so nothing is lost
            band[:, ::2] -= band[:, 1:2]
            band[1:] = band[1:] - band[:-1]
        for left in range(0, width, TILE):
            tile = np.ascontiguousarray(band[..., left : left + TILE])
            blocks.append(_zstd.compress(tile, asbytes=True))
    offsets = np.cumsum([4 * (len(blocks) + 1), *map(len, blocks)]).astype("<u4")
    return b"".join([offsets.tobytes(), *blocks])


class Shard:
    """Keeps no file open, so a training run can hold one for each of many thousand clips."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with np.load(path) as npz:
                header = json.loads(npz["header"].tobytes())
        except (zipfile.BadZipFile, KeyError, ValueError, EOFError) as error:
            raise DronesiftError(
                f"{path}: damaged shard. Delete it and run `dvc repro`."
            ) from error
        if header["version"] > FORMAT_VERSION:
            raise DronesiftError(f"{path}: written by a newer dronesift. Upgrade to read it.")
        self.frames: int = header["frames"]
        self.stored = np.array(header.get("numbers") or range(self.frames))  # their numbers
        self.channels, self.height, self.width = map(int, header["shape"])
        self.notes: dict[str, Any] = header["notes"]
        self._dtype = np.dtype(header["dtype"])
        self._starts: list[int] = header["starts"]

    def read(self, frames: Iterable[int], region: Region | None = None) -> Array:
        """The frames, in the order asked, as (n, channels, h, w). Zero outside the picture."""
        numbers = np.fromiter(frames, int)
        wanted = np.searchsorted(self.stored, numbers)
        if (self.stored.take(wanted, mode="clip") != numbers).any():
            raise IndexError(f"{self.path} lacks some of the frames {numbers}")
        region = region or (0, 0, self.width, self.height)
        out = np.zeros((len(wanted), self.channels, region[3], region[2]), np.uint8)
        with self.path.open("rb") as file:
            for chunk in set(wanted // CHUNK):
                for tile, left, top in self._tiles(file, chunk, region):
                    _unpack(tile, wanted - chunk * CHUNK, left - region[0], top - region[1], out)
        return out.view(self._dtype)

    def _tiles(
        self, file: BinaryIO, chunk: int, region: Region
    ) -> Iterator[tuple[Array, int, int]]:
        """Each tile of a chunk that the region touches, and its corner."""
        x, y, width, height = region
        across, down = -(-self.width // TILE), -(-self.height // TILE)
        stored = min(CHUNK, self.frames - chunk * CHUNK)
        file.seek(self._starts[chunk])
        offsets = np.frombuffer(file.read(4 * (across * down + 1)), "<u4").tolist()
        for top in range(y // TILE * TILE, min(y + height, self.height), TILE):
            for left in range(x // TILE * TILE, min(x + width, self.width), TILE):
                number = top // TILE * across + left // TILE
                file.seek(self._starts[chunk] + offsets[number])
                block = file.read(offsets[number + 1] - offsets[number])
                rows, columns = min(TILE, self.height - top), min(TILE, self.width - left)
                tile = _zstd.decompress(block, stored * self.channels * rows * columns)
                yield np.ndarray((stored, self.channels, rows, columns), "u1", tile), left, top


@kernel
def _unpack(tile: Array, positions: Array, left: int, top: int, out: Array) -> None:
    """Undo `encode_chunk` in a tile, and copy the frames at `positions`, if it has them, to `out`.

    The tile's corner is at `left`, `top` of `out`, which it may overhang on any side.
    """
    frames, channels, rows, columns = tile.shape
    if channels == 3:
        flat = tile.reshape(frames, -1)
        for position in range(1, min(positions.max() + 1, frames)):
            _add(flat[position], flat[position - 1])
    x0, x1 = max(left, 0), min(left + columns, out.shape[3])
    for number, position in enumerate(positions):
        if not 0 <= position < frames:
            continue
        for channel in range(channels):
            for y in range(max(top, 0), min(top + rows, out.shape[2])):
                target = out[number, channel, y, x0:x1]
                _add(target, tile[position, channel, y - top, x0 - left :])
                if channels == 3 and channel != 1:
                    _add(target, tile[position, 1, y - top, x0 - left :])


@kernel
def _add(total: Array, values: Array) -> None:
    for i in range(len(total)):
        total[i] += values[i]
