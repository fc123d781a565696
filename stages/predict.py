"""Stream one model over the validation and test videos."""

from pathlib import Path

from dronesift.common.files import write_parquet, write_text
from dronesift.dataset.discovery import find_clips
from dronesift.dataset.split import scored_frames
from dronesift.inference.predict import predict_clips
from dronesift.models.card import assembled
from dronesift.models.cost import with_costs
from dronesift.project.params import Params
from dronesift.project.stage import run_stage


def main(params: Params, key: str) -> None:
    data = Path("data")
    clips = {clip.name: clip for clip in find_clips(params.data.path)}
    frames = {
        clips[name]: set(rows["frame"])
        for name, rows in scored_frames(data, params.predict.every).groupby("clip")
    }
    model = assembled(data, key, params.detectors[key].search)
    detections, timeline = predict_clips(model, frames, params.predict)
    write_parquet(data / f"predictions/{key}.parquet", detections)
    write_parquet(data / f"timelines/{key}.parquet", with_costs(timeline, model.card))

    before = data / f"pretrained/{key}"
    write_text(before / ".keep", "")  # DVC warns of an empty folder
    if start := params.detectors[key].starting_model():
        detections, timeline = predict_clips(
            start.with_card(thresholds=None), frames, params.predict
        )
        write_parquet(before / "predictions.parquet", detections)
        write_parquet(before / "timeline.parquet", with_costs(timeline, start.card))


if __name__ == "__main__":
    run_stage(main)
