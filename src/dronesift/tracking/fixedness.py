"""Has a track moved, or is it a mark in the scene or on the lens?"""

import math
from collections import deque

import numpy as np

from dronesift.boxes import Array
from dronesift.tracking.crops import Crop, cut
from dronesift.tracking.settings import NamingSettings
from dronesift.tracking.track import Track
from dronesift.video.window import Offset

MOVED_PLACES = 4  # one slip of the tracker or one passing car gives a fixed mark a second
DRIFT_CROPS = 5  # at least, that a median place is from
STILL_THERE = 0.5  # the share of a crop's contrast that is found in its old place again


def note_place(track: Track, luma: Array, camera: Offset, settings: NamingSettings) -> None:
    """Of its newest crop, which is from `luma`.

    Only recent places count, since the camera's measured motion creeps too.
    """
    seen, now_s = track.appearance, track.last.time_s
    if not seen.fixedness:
        return
    x, y = seen.crops[-1].centre
    if len(seen.crops) > 1 and _has_hopped(seen.crops[-2], seen.camera, (x, y), luma, camera):
        seen.places = [], []
        seen.trail.clear()
    if camera != seen.camera:
        seen.trail.clear()
    seen.camera = camera
    seen.trail.append((x, y))
    # Among many marks, some will seem to stir. Roll and zoom are not taken out, for one.
    within = settings.fixed_among if seen.neighbours >= settings.among else settings.fixed_within
    apart = math.hypot(within * track.size, 1)
    for places, here in zip(seen.places, ((x, y), (x + camera[0], y + camera[1])), strict=True):
        places[:] = [(time_s, p) for time_s, p in places if now_s - time_s < settings.fixed_s]
        if all(math.dist(here, place) > apart for _, place in places):
            places.append((now_s, here))
        del places[:-MOVED_PLACES]
    seen.fixedness = min((MOVED_PLACES - min(map(len, seen.places))) / 2, 1)
    if _has_drifted(seen.trail, settings.drift * apart):
        seen.fixedness = 0


def _has_drifted(trail: deque[Offset], least_px: float) -> bool:
    """Steadily, as a hovering drone does. A mark's place only jitters or jumps."""
    if len(trail) < 3 * DRIFT_CROPS or math.dist(trail[0], trail[-1]) < least_px:
        return False
    thirds = np.array_split(np.array(trail), 3)
    first, second = np.diff(
        [np.quantile(third, 0.5, 0, method="lower") for third in thirds], axis=0
    )
    return bool(first @ second > (least_px / 2) ** 2)


def _has_hopped(before: Crop, then: Offset, here: Offset, luma: Array, now: Offset) -> bool:
    """From one mark to another: what it was following is still where it was."""
    there = before.centre[0] + then[0] - now[0], before.centre[1] + then[1] - now[1]
    if math.dist(there, here) < before.size / 2:
        return False
    was, stays = before.picture, cut(luma, *there, before.size).picture
    was = was - was.mean()
    return bool((was * stays).sum() > STILL_THERE * (was * was).sum())
