"""How fast a model streams."""

import time
from collections.abc import Sequence
from itertools import count

from dronesift.inference.stream import USUAL_STEP_S, Result, Stream
from dronesift.models.card import StoredModel
from dronesift.video.frame import Frame

WARM_UP_DELIVERIES = 10


def frames_per_second(model: StoredModel, frames: Sequence[Frame], seconds: float) -> float:
    """From decoded frames to boxes: conversion, upload, flow, gate, network and NMS all count.

    The frames play forwards and backwards, over and over, so that the stream never meets a cut.
    """
    stream, loop = Stream(model), [*frames, *frames[-2:0:-1]]
    step_s = frames[-1].time_s / max(len(frames) - 1, 1) or USUAL_STEP_S

    def push(index: int) -> list[Result]:
        return stream.push(Frame(index, index * step_s, loop[index % len(loop)].pixels))

    # Timed from one delivery to another, since a GPU delivers its results in batches.
    deliveries = filter(None, map(push, count()))
    for _ in range(WARM_UP_DELIVERIES):
        next(deliveries)
    started, done = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - started) < seconds:
        done += len(next(deliveries))
    return done / elapsed
