"""Stream a model over source videos, and keep what it says as two tables."""

import sys
from collections.abc import Mapping
from functools import partial

import pandas as pd

from dronesift.common.parallel import map_clips
from dronesift.dataset.discovery import Clip
from dronesift.inference.stream import Stream, device_of, gpu_share
from dronesift.inference.tables import class_table, object_table
from dronesift.models.card import StoredModel
from dronesift.models.predict_settings import PredictSettings
from dronesift.models.search import Search


def predict_clips(
    model: StoredModel, frames: Mapping[Clip, set[int]], settings: PredictSettings
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Search the given frames of each clip, at least.

    Returns a row for each object and class, and a timeline with a row for every frame: whether it
    was searched, whether it is one of those given, the gate's raw scores, and the picture's size.
    """
    print(f"predict: on {device_of(model)}", file=sys.stderr)
    work = partial(predict_clip, model, settings)
    results = map_clips(work, list(frames.items()), "predict", gpu_share=gpu_share(model))
    detections, timelines = zip(*results, strict=True)
    return pd.concat(detections, ignore_index=True), pd.concat(timelines, ignore_index=True)


def predict_clip(
    model: StoredModel,
    settings: PredictSettings,
    job: tuple[Clip, set[int]],
    search: Search | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    clip, wanted = job
    if clip.is_still:  # a track of one frame would only be doubted for its youth
        model = model.with_card(search=model.card.search.model_copy(update={"tracks": False}))
    reader = clip.reader()
    results = list(Stream(model, settings, only=wanted, search=search).run(reader))
    timeline = pd.DataFrame(
        {"clip": clip.name, "frame": r.frame, "time_s": r.time_s, "searched": r.searched}
        | {"scored": r.frame in wanted}
        | r.measures
        for r in results
    )
    classes = model.card.classes
    detections = class_table(object_table(results, classes), classes, settings.min_score)
    detections.insert(0, "clip", clip.name)
    info = reader.info()
    size = {"width": info.width, "height": info.height}
    return detections.assign(**size), timeline.assign(**size)
