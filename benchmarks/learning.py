"""What verdicts teach a model that errs: by `dronesift learn`, and by fine-tuning.

Two Anti-UAV clips and the first half of a ground clip are judged from their authors' labels. The
other two clips, the second half and unseen Halmstad then show what was gained and what was lost.
"""

import argparse
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
from cameras import MIN_TOUCHES, labels_of, unseen
from scan_speed import seconds

from dronesift.archive import scan
from dronesift.classes import ALARMS, NOTHING, TARGET
from dronesift.common.errors import exit_on_error
from dronesift.common.files import write_text
from dronesift.common.tables import csv_text
from dronesift.evaluation.detection import LOOSE_IOU
from dronesift.evaluation.matching import match
from dronesift.report.chart import count_axis, line_chart
from dronesift.report.html import render
from dronesift.report.summary import Table
from dronesift.review.learning import learn
from dronesift.video.containers import declared_seconds
from dronesift.video.excerpts import frames_in
from dronesift.video.writer import write_excerpt

JUDGED, UNJUDGED = ("antiuav_4", "antiuav_7"), ("antiuav_18", "antiuav_40")
DRONESIFT = Path(sys.executable).with_name("dronesift")


class Trial:
    def __init__(self, elsewhere: Path, halmstad: Path, ground: str, out: Path) -> None:
        self.out, drones = out, elsewhere / "drones"
        whole = next((elsewhere / "no_drone").glob(f"{ground}.*"))
        half_s = declared_seconds(whole) / 2
        for part, names, span in ("site", JUDGED, (0, half_s)), ("later", UNJUDGED, (half_s, 1e9)):
            if not (path := out / part / "ground.mp4").exists():
                write_excerpt(path, frames_in([span], whole, 0, []), span[0], 12, "veryfast")
                for video in (
                    v for v in drones.iterdir() if v.stem in names and v.suffix != ".csv"
                ):
                    shutil.copy(video, path.parent)
        self.labels = labels_of({name: drones / f"{name}.csv" for name in JUDGED + UNJUDGED})
        videos, labels = zip(
            *(unseen(halmstad, band) for band in ("visible", "infrared")), strict=True
        )
        self.home, self.home_labels = (
            [v for band in videos for v in band],
            pd.concat(labels, ignore_index=True),
        )

    def boxes(self, paths: Path | list[Path], name: str, model: Path) -> pd.DataFrame:
        """Those of events, under their event's label and id."""
        events = scan(paths, self.out / name, model=model, join=False).events
        found = pd.read_parquet(self.out / name / "detections.parquet").drop(columns="label")
        found = found.merge(events[["event", "label", "id"]])
        return found.assign(clip=found["clip"].str.rpartition("/")[2])

    def verdicts(self, model: Path) -> pd.DataFrame:
        """In the order in which a person might give them: drones and mistakes by turns."""
        found = self.boxes(self.out / "site", "site-found", model)
        touches = on_labels(found, self.labels, TARGET).groupby("id").size()
        ids = found["id"].drop_duplicates()
        is_drone = ids.map(touches).fillna(0) >= MIN_TOUCHES
        table = pd.DataFrame({"id": ids, "label": is_drone.map({True: TARGET, False: NOTHING})})
        table = table.sample(frac=1, random_state=0)
        return table.iloc[table.groupby("label").cumcount().argsort(kind="stable")]

    def figures(self, model: Path, work: str = "") -> dict[str, float]:
        later = self.boxes(self.out / "later", f"later-found{work}", model)
        truth = self.labels[self.labels["clip"].isin(UNJUDGED)].dropna(subset="label")
        named = on_labels(later[later["label"] == TARGET], truth, TARGET)
        home = self.boxes(self.home, f"home-found{work}", model)
        alarms = home[home["label"].isin(ALARMS)]
        drone_clips = self.home_labels["clip"][self.home_labels["label"] == TARGET]
        birds = on_labels(home[home["label"] == "bird"], self.home_labels, "bird")
        return {
            "Drone frames named (%)": round(100 * len(named) / len(truth), 1),
            "Events in the second half": later["id"][later["clip"] == "ground"].nunique(),
            "Halmstad: drone clips alarmed": on_labels(alarms, self.home_labels, TARGET)[
                "clip"
            ].nunique(),
            "Bird clips named": birds["clip"].nunique(),
            "Drone-free clips alarmed": alarms["clip"][~alarms["clip"].isin(drone_clips)].nunique(),
        }

    def fine_tuned(self, start: Path) -> Path:
        data, project = self.out / "dataset", self.out / "project"
        shutil.rmtree(project, ignore_errors=True)
        subprocess.run([DRONESIFT, "dataset", self.out / "site-found", "--out", data], check=True)
        subprocess.run([DRONESIFT, "init", project, "--data", data, "--pretrained"], check=True)
        params = (project / "params.yaml").read_text()
        write_text(
            project / "params.yaml", params.replace("pretrained: true", f"pretrained: {start}")
        )
        started = time.monotonic()
        subprocess.run(["dvc", "repro"], cwd=project, check=True)
        print(f"dvc repro took {(time.monotonic() - started) / 60:.1f} min")
        return project / "models/sift.safetensors"


def on_labels(found: pd.DataFrame, labels: pd.DataFrame, label: str) -> pd.DataFrame:
    matches = match(found.assign(label=label), labels, label, LOOSE_IOU)
    return found.loc[matches.rows[matches.correct]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "model", type=Path, help="one that errs, as `classifiers.py ablation` leaves"
    )
    parser.add_argument("--elsewhere", type=Path, required=True)
    parser.add_argument("--halmstad", type=Path, required=True)
    parser.add_argument("--ground", default="bgslib_video02")
    parser.add_argument("--fine-tune", action="store_true")
    parser.add_argument("--out", type=Path, default=Path("halmstad/learning"))
    options = parser.parse_args()
    start, out = options.model.absolute(), options.out.absolute()
    trial = Trial(options.elsewhere, options.halmstad, options.ground, out)
    verdicts, curve = trial.verdicts(start), {0: trial.figures(start)}
    rows = {"0": curve[0]}
    for count in [n for n in (2, 4, 8, 16, 32, 64) if n < len(verdicts)] + [len(verdicts)]:
        write_text(out / "site-found/verdicts.csv", csv_text(verdicts[:count]))
        lesson = learn([out / "site-found"], start)
        lesson.model.save(learnt := out / "learnt.safetensors")
        curve[count] = trial.figures(learnt)
        rows[f"{count}" + " (refused)" * bool(lesson.fault)] = curve[count]
        if not lesson.fault:
            took_s = seconds([DRONESIFT, "learn", out / "site-found", "--out", learnt])
            print(f"`learn` took {took_s:.1f} s with {count} verdicts")
    print(f"Verdicts: {verdicts['label'].value_counts().to_dict()}")
    if options.fine_tune:
        rows[f"{len(verdicts)}, fine-tuned"] = trial.figures(trial.fine_tuned(start), "-tuned")

    cells = {name: [f"{value:g}" for value in row.values()] for name, row in rows.items()}
    print(Table("Verdicts", list(curve[0]), cells).markdown())
    table = pd.DataFrame.from_dict(curve, "index").reset_index(names="Verdicts")
    verdict_axis = count_axis("Verdicts", "Verdicts", table)
    charts = [
        line_chart(y, verdict_axis, count_axis(y, "", table), {"learn": table}) for y in curve[0]
    ]
    write_text(out / "curve.html", render("charts.html", charts=charts))
    print(f"See {out / 'curve.html'}")


if __name__ == "__main__":
    with exit_on_error():
        main()
