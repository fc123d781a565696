"""Stream one model over the validation and test videos."""

from pathlib import Path

import pandas as pd

from dronesift.common.files import write_parquet
from dronesift.dataset.discovery import Clip
from dronesift.dataset.extraction import read_index
from dronesift.inference.predict import predict_clips
from dronesift.project.params import Params
from dronesift.project.stage import run_stage


def main(params: Params, key: str) -> None:
    videos = read_index(Path("data/frames")).set_index("clip")["video"]
    scored = pd.read_parquet("data/split.parquet").query("split != 'train'")
    scored = scored[scored.groupby(["clip", "split"]).cumcount() % params.predict.every == 0]
    frames = {
        Clip(name, params.data.path / videos[name]): set(rows["frame"])
        for name, rows in scored.groupby("clip")
    }
    detections, timeline = predict_clips(
        Path(f"data/weights/{key}.safetensors"),
        frames,
        params.predict,
        params.detectors[key].search,
    )
    write_parquet(Path(f"data/predictions/{key}.parquet"), detections)
    write_parquet(Path(f"data/timelines/{key}.parquet"), timeline)


if __name__ == "__main__":
    run_stage(main)
