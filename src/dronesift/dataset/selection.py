"""Which frames are worth storing: the labelled ones, and those that a model sees with them."""

from collections.abc import Collection, Iterable
from pathlib import Path
from statistics import median_low
from typing import NamedTuple

import numpy as np
import pandas as pd

from dronesift.boxes import Array
from dronesift.dataset.index import read_index, stored_info
from dronesift.video.info import VideoInfo
from dronesift.video.window import nearest_frames

USUAL_FPS = 30  # where all clips are single images


class Reach(NamedTuple):
    """What one model reads round a labelled frame."""

    offsets: tuple[int, ...] = (0,)  # in steps
    earlier: tuple[int, ...] = ()  # in frames, whatever their times
    step_s: float | None = None  # None for that of the training clips

    def at_the_rate_of(self, videos: Iterable[VideoInfo]) -> "Reach":
        if self.step_s:
            return self
        rates = [rate for video in videos if (rate := video.fps)]
        return self._replace(step_s=1 / median_low(rates or [USUAL_FPS]))

    def frames(self, video: VideoInfo, labelled: Collection[int]) -> Array:
        """In order."""
        assert self.step_s
        times, frames = video.times[: video.usable_frames], set(labelled)
        for frame in labelled if len(frames) < len(times) else ():
            frames.update(nearest_frames(times, frame, self.offsets, self.step_s))
            frames.update(frame - back for back in self.earlier if back <= frame)
        return np.array(sorted(frames), int)


def select_frames(videos: Path, split: pd.DataFrame, reaches: Collection[Reach]) -> pd.DataFrame:
    """`clip, frame`. `split` has a row for each labelled frame."""
    files = read_index(videos).set_index("clip")["info"]
    training = set(split["clip"][split["split"] == "train"])
    timed = {
        reach.at_the_rate_of(stored_info(videos / files[clip]) for clip in training)
        for reach in set(reaches)
    }
    parts = []
    for clip, rows in split.groupby("clip"):
        video = stored_info(videos / files[clip])
        # Test frames need no windows: models are scored on the videos themselves.
        learnt_from = rows["frame"][rows["split"] != "test"].tolist()
        windows = [reach.frames(video, learnt_from) for reach in timed]
        frames = np.unique(np.concatenate([rows["frame"], *windows]))
        parts.append(pd.DataFrame({"clip": clip, "frame": frames}))
    return pd.concat(parts, ignore_index=True)
