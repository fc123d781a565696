"""Short films cut from the training clips, as the simulator and its camera take them."""

import numpy as np

from dronesift.boxes import Array, Region, intersections
from dronesift.dataset.shards import Shard
from dronesift.simulation.scenery import in_wind, sky
from dronesift.training.footage import Footage
from dronesift.video.window import STILL_CAMERA, camera_shifts, overlap

MAX_BACKDROP_DRAWS = 8


def as_film(planes: Array) -> Array:
    """uint8 (frames, 3, h, w) to float32 (frames, h, w, 3)."""
    return np.ascontiguousarray(planes.transpose(0, 2, 3, 1), np.float32)


def backdrop(footage: Footage, side: int, times: Array, rng: np.random.Generator) -> Array:
    """Real sky or ground that no labelled object is in or near."""
    for _ in range(MAX_BACKDROP_DRAWS):
        labelled = footage.any_frame(rng)
        shard = footage.frames[labelled.clip]
        region = anywhere(shard, (side, side), rng)
        wider = np.array([region]) + side // 4 * np.array([-1, -1, 2, 2])
        if (
            min(shard.width, shard.height) >= side
            and not intersections(labelled.boxes, wider).any()
        ):
            return as_film(stabilised(shard, footage.nearest(labelled, times), region))
    return in_wind(sky((side, side), rng), times, 0, rng)


def shifts_in(shard: Shard, indices: Array, reference: int) -> list[tuple[int, int]]:
    camera = shard.notes.get("camera")  # the first release did not store it
    return camera_shifts([camera[n] if camera else STILL_CAMERA for n in indices], reference)


def stabilised(shard: Shard, indices: Array, region: Region, reference: int | None = None) -> Array:
    """One part of the scene in each frame. What a frame does not show is as in the reference."""
    reference = len(indices) // 2 if reference is None else reference
    shifts = shifts_in(shard, indices, reference)
    if not np.any(shifts):
        return shard.read(indices, region)
    corners = np.add(shifts, region[:2])
    left, top = np.maximum(corners.min(0), 0).tolist()
    width, height = (corners.max(0) + region[2:] - (left, top)).tolist()
    read = shard.read(indices, (left, top, width, height))
    x, y = region[0] - left, region[1] - top
    frames = read[[reference] * len(read), :, y : y + region[3], x : x + region[2]]
    for frame, wide, shift in zip(frames, read, shifts, strict=True):
        (x, y, w, h), (to_x, to_y, _, _) = overlap(region, shift, (shard.width, shard.height))
        frame[:, to_y : to_y + h, to_x : to_x + w] = wide[:, y - top :, x - left :][:, :h, :w]
    return frames


def anywhere(shard: Shard, size: tuple[int, int], rng: np.random.Generator) -> Region:
    return inside(
        shard, rng.random(2) * (shard.width - size[0] + 1, shard.height - size[1] + 1), size
    )


def inside(shard: Shard, corner: Array, size: tuple[int, int]) -> Region:
    x = max(min(int(corner[0]), shard.width - size[0]), 0)
    y = max(min(int(corner[1]), shard.height - size[1]), 0)
    return x, y, *size
