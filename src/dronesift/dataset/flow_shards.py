"""Make and reuse flow shards."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from dronesift.boxes import Array
from dronesift.common.files import digest
from dronesift.common.fingerprint import code_digest
from dronesift.common.parallel import map_clips
from dronesift.dataset.index import read_index, write_index
from dronesift.dataset.shards import CHUNK, Shard, write_shard
from dronesift.flow.lucas_kanade import grey, quantised_flow
from dronesift.flow.settings import FlowSettings


def extract_flow(frames: Path, out: Path, settings: FlowSettings, wanted: bool = True) -> int:
    """Bring `out` up to date with the frame shards, or empty it. Returns how many it made."""
    code = code_digest(__name__)
    index = read_index(frames).dropna(subset="shard").head(None if wanted else 0)
    names = [f"{digest(shard, settings.model_dump(), code)}.npz" for shard in index["shard"]]
    pairs = zip(names, index["shard"], strict=True)
    missing = {out / name: frames / shard for name, shard in pairs if not (out / name).exists()}
    map_clips(partial(_write_flow, settings), list(missing.items()), "flow")
    write_index(out, index[["clip"]].assign(shard=names))
    return len(missing)


def _write_flow(settings: FlowSettings, job: tuple[Path, Path]) -> None:
    frames = Shard(job[1])
    write_shard(job[0], _flows(frames, settings), numbers=frames.stored.tolist())


def _flows(frames: Shard, settings: FlowSettings) -> Iterator[Array]:
    """Flow t is the motion from frame t - 1 to frame t. It is zero where that is not stored."""
    latest: dict[int, Array] = {}
    for start in range(0, frames.frames, CHUNK):
        numbers = frames.stored[start : start + CHUNK].tolist()
        for number, picture in zip(numbers, frames.read(numbers), strict=True):
            after = grey(picture)
            yield quantised_flow(latest.get(number - 1, after), after, settings)
            latest = {number: after}
