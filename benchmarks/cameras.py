"""How a model travels: to other people's cameras, to altered copies of unseen clips, and at home.

It streams each clip and raises events as `scan` does, at the model's own threshold.
"""

import argparse
import hashlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from halmstad import SPLITS, files_of
from variants import SECONDS, VARIANTS, write_variant

from dronesift.boxes import XYWH
from dronesift.classes import ALARMS, TARGET
from dronesift.common.errors import exit_on_error
from dronesift.common.files import digest, write_parquet
from dronesift.common.fingerprint import code_digest
from dronesift.common.parallel import map_clips
from dronesift.dataset.discovery import Clip, videos_among
from dronesift.dataset.exchange import load_labels
from dronesift.evaluation.detection import LOOSE_IOU, Scorer
from dronesift.evaluation.events import EventScorer
from dronesift.evaluation.matching import match
from dronesift.evaluation.replay import Replay
from dronesift.inference.predict import predict_clips
from dronesift.labels.settings import LabelSettings
from dronesift.models.card import StoredModel, load_model
from dronesift.models.predict_settings import PredictSettings
from dronesift.models.weights import SHIPPED
from dronesift.report.summary import Table, cell

SLOW_SLACK_PX = (
    100  # a second of the step between frames: a lower rate may show a neighbouring frame
)
GROUND = "intel_cars", "bgslib", "pets2001", "climeye", "cdnet", "wallflower"
MIN_TOUCHES = 3  # frames in which an alarm must be on a labelled drone
SCORED_EVERY = 15


class Run:
    """Predictions are kept under `out`, for as long as the model and the code are the same."""

    def __init__(self, model: StoredModel, out: Path) -> None:
        assert model.card.thresholds
        self.card, self.threshold = model.card, model.card.thresholds.score
        self.model, self.out = model.with_card(thresholds=None), out

    def predicted(self, name: str, videos: list[Path]) -> tuple[pd.DataFrame, pd.DataFrame]:
        tensors = self.model.weights | self.model.classifier
        weights = hashlib.sha256(b"".join(tensors[key].tobytes() for key in sorted(tensors)))
        code = code_digest(predict_clips.__module__, families=[self.card.model.family])
        search = self.card.search.model_dump(exclude={"events"})
        key = digest(weights.hexdigest(), search, code, list(map(str, videos)))
        files = [self.out / f"{name}-{key}-{table}.parquet" for table in ("boxes", "timeline")]
        if not files[-1].exists():
            clips = {Clip(video.stem, video): set[int]() for video in videos}
            for file, table in zip(
                files, predict_clips(self.model, clips, PredictSettings()), strict=True
            ):
                write_parquet(file, table)
        return pd.read_parquet(files[0]), pd.read_parquet(files[1])

    def event_boxes(self, detections: pd.DataFrame, timeline: pd.DataFrame) -> pd.DataFrame:
        return Replay(detections, timeline, self.card.search.events).boxes(self.threshold)


def labels_of(files: Mapping[str, Path]) -> pd.DataFrame:
    tables = (
        load_labels(file, LabelSettings())[0].table.assign(clip=clip)
        for clip, file in files.items()
    )
    return pd.concat(tables, ignore_index=True)


def judged(boxes: pd.DataFrame, labels: pd.DataFrame) -> pd.DataFrame:
    """A row an event, with whether it is `on_target`. In a clip with no labels, it is."""
    matches = match(boxes.assign(label=TARGET), labels, TARGET, LOOSE_IOU)
    boxes = boxes.assign(touches=boxes.index.isin(matches.rows[matches.correct]))
    events = boxes.groupby(["clip", "event", "label"], as_index=False)["touches"].sum()
    unlabelled = ~events["clip"].isin(labels["clip"])
    return events.assign(on_target=(events["touches"] >= MIN_TOUCHES) | unlabelled)


def counted(events: pd.DataFrame) -> str:
    return (
        ", ".join(f"{n} {label}" for label, n in events["label"].value_counts().items()) or "none"
    )


def elsewhere(run: Run, folder: Path) -> list[Table]:
    drones, others = (
        videos_among(sorted((folder / kind).iterdir())) for kind in ("drones", "no_drone")
    )
    labels = labels_of(
        {v.stem: v.with_suffix(".csv") for v in drones if v.with_suffix(".csv").exists()}
    )
    found, timeline = run.predicted("drones", drones)
    events = judged(run.event_boxes(found, timeline), labels)
    alarms = events[events["label"].isin(ALARMS)]
    true = alarms[alarms["on_target"]]
    aps = {
        clip: Scorer(found, rows).headline(0)["ap_loose"] or 0
        for clip, rows in labels.groupby("clip")
    }
    rows = {
        v.stem: [counted(e[e["on_target"]]), counted(e[~e["on_target"]]), cell(aps.get(v.stem))]
        for v in drones
        for e in [events[events["clip"] == v.stem]]
    }
    free = judged(run.event_boxes(*run.predicted("no_drone", others)), labels)
    alarmed = free["clip"][free["label"].isin(ALARMS)]
    figures = {
        "Drone clips with an alarm": f"{true['clip'].nunique()} of {len(drones)}",
        "With a drone event": true["clip"][true["label"] == TARGET].nunique(),
        "Mean loose drone AP": cell(float(np.mean(list(aps.values())))),
        "Alarms off target": len(alarms) - len(true),
        "Drone-free clips with an alarm": f"{alarmed.nunique()} of {len(others)}",
        "Drone-free clips with a drone event": free["clip"][free["label"] == TARGET].nunique(),
        "Events in the ground clips": free["clip"].str.startswith(GROUND).sum(),
    }
    return [
        Table("Clip", ["Events on a drone", "Other events", "Loose drone AP"], rows),
        Table(
            "Clip", ["Events"], {v.stem: [counted(free[free["clip"] == v.stem])] for v in others}
        ),
        Table("Other cameras", ["Result"], {name: [str(value)] for name, value in figures.items()}),
    ]


def unseen(source: Path, band: str) -> tuple[list[Path], pd.DataFrame]:
    """The band's validation and test videos, and their labels."""
    splits = pd.read_csv(SPLITS / f"{band}.csv").query("split != 'train'")[["clip", "split"]]
    files = files_of(splits["clip"], source)
    labels = labels_of({clip: pair.labels for clip, pair in files.items()})
    return [pair.video for pair in files.values()], labels.merge(splits)


def at_home(run: Run, source: Path) -> list[Table]:
    rows = {}
    for band in ("visible", "infrared"):
        videos, labels = unseen(source, band)
        found, timeline = run.predicted(band, videos)
        delay_s = run.card.delay_s(timeline["time_s"].diff().median())
        for name, these in (("unseen", labels), ("test", labels[labels["split"] == "test"])):
            boxes = Scorer(found, these[these["frame"] % SCORED_EVERY == 0]).headline(0)
            alarms = EventScorer(found, timeline, these, delay_s, run.card.search.events).at(
                run.threshold
            )
            rows[f"{band}, {name}"] = [
                f"{alarms['flights_detected'] * alarms['flights']:.0f} of {alarms['flights']}",
                *(
                    cell(alarms[key])
                    for key in (
                        "first_alarm_s",
                        "drone_free_clips_alarmed",
                        "drone_free_clips_called_drone",
                    )
                ),
                *(cell(boxes[key]) for key in ("ap", "ap_loose", "map", "map_loose")),
            ]
    headings = [
        "Flights with an alarm",
        "First alarm (s)",
        "Drone-free clips alarmed",
        "Called drone",
    ]
    return [Table("Halmstad", [*headings, "Drone AP", "Loose", "mAP", "mAP loose"], rows)]


def variants(run: Run, source: Path) -> list[Table]:
    videos, labels = unseen(source, "visible")
    labels = labels[(labels["label"] == TARGET) & (labels["frame"] < 30 * SECONDS)]
    videos = [video for video in videos if video.stem in set(labels["clip"])]
    alarmed, called = {}, {}
    for name, variant in VARIANTS.items():
        copies = [run.out / "variants" / name / video.name for video in videos]
        missing = [
            (v, name, copy) for v, copy in zip(videos, copies, strict=True) if not copy.exists()
        ]
        map_clips(write_variant, missing, name)
        found, timeline = run.predicted(name, copies)
        boxes = run.event_boxes(found, timeline)
        # The drone as it is in the nearest frame of the source.
        truth = labels.assign(shown=labels["frame"])[["clip", "shown", *XYWH]]
        pairs = boxes.assign(shown=(30 * boxes["time_s"]).round()).merge(
            truth, on=["clip", "shown"], suffixes=("", "0")
        )
        near = pairs["label"].isin(ALARMS)
        for start, length in (("x", "w"), ("y", "h")):
            centre = (pairs[start] + pairs[length] / 2) / variant.zoom
            reach = pairs[f"{length}0"] + variant.slack_px + SLOW_SLACK_PX * pairs["step_s"]
            near &= abs(centre - pairs[f"{start}0"] - pairs[f"{length}0"] / 2) <= reach
        alarmed[name] = set(pairs["clip"][near])
        called[name] = set(pairs["clip"][near & (pairs["label"] == TARGET)])
    base = alarmed["base"]
    rows = {
        name: [
            f"{len(clips & base)} of {len(base if name != 'base' else videos)}",
            str(len(called[name] & base)),
        ]
        for name, clips in alarmed.items()
    }
    return [Table("Variant", ["Clips with an alarm on the drone", "Called drone"], rows)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--elsewhere", type=Path, help="a folder with drones/ and no_drone/")
    parser.add_argument("--halmstad", type=Path, help="a copy of the Halmstad videos and labels")
    parser.add_argument("--model", type=Path, default=SHIPPED)
    parser.add_argument("--no-variants", action="store_true")
    parser.add_argument("--out", type=Path, default=Path("halmstad/cameras"))
    options = parser.parse_args()
    if not (options.elsewhere or options.halmstad):
        parser.error("give --elsewhere, --halmstad or both")
    run = Run(load_model(options.model), options.out)
    parts = [(elsewhere, options.elsewhere), (at_home, options.halmstad)]
    for part, folder in parts + [(variants, options.halmstad)] * (not options.no_variants):
        for table in part(run, folder) if folder else ():
            print(table.markdown(), end="\n\n", flush=True)


if __name__ == "__main__":
    with exit_on_error():
        main()
