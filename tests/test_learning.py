"""From verdicts to a better model: by `learn`, and through the pipeline."""

import json
import re
import shutil

import drawn
import numpy as np
import pandas as pd
import pytest
from helpers import CHECKOUT, cli
from projects import digests, set_params, shell
from sites import judge, write_flight

from dronesift.archive import scan
from dronesift.classes import CLUTTER
from dronesift.common.errors import DronesiftError
from dronesift.dataset.split import blind_spots
from dronesift.inference.stream import Stream
from dronesift.models.card import load_model
from dronesift.project.layout import preset_detectors
from dronesift.project.params import DetectorSettings, read_params
from dronesift.review.learning import learn, save, taught_to
from dronesift.video.reader import ClipReader
from dronesift.video.writer import write_video


def kite(u, v, time_s):
    return (abs(u) < 1) & (abs(v + 0.7 * abs(u) - 0.3) < 0.15)


def dart(u, v, time_s):
    return (abs(u) < 1) & (abs(v) < 0.225 * (1 - u) + 0.02)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Its drones are darts, and a kite is nothing to it. Only the first of each are judged."""
    folder = tmp_path_factory.mktemp("site")
    for n in range(3):
        for shape in dart, kite:
            when = "later" if n == 2 else "first"
            write_flight(
                folder / f"{shape.__name__} {when} {'ab'[n % 2]}.mp4",
                shape,
                y=50 + 30 * n,
                span=17 + n,
                seed=n,
            )
    write_flight(folder / "quadcopter.mp4")
    write_flight(folder / "bird.mp4", drawn.bird)
    scan(folder, folder / "found")
    return folder


@pytest.fixture
def out(site, tmp_path):
    out = shutil.copytree(site / "found", tmp_path / "out")
    judge(out, {"dart first": "drone", "kite first": "nothing"})
    return out


def labels(done):
    return dict(done.events[["clip", "label"]].to_numpy())


def test_verdicts_teach_it_the_site_without_a_new_search(site, out, tmp_path, monkeypatch):
    before = labels(scan(site, out))
    assert before["dart later a"] != "drone" and "kite later a" in before
    said = cli("learn", out, "--out", model := tmp_path / "site.safetensors").stdout
    assert "2 drone" in said and "2 nothing" in said and "held out" in said and "reference" in said
    fresh = scan(site, tmp_path / "fresh", model=model)
    monkeypatch.delattr(Stream, "push")
    after = scan(site, out, model=model)
    darts = dict.fromkeys(["dart first a", "dart first b", "dart later a"], "drone")
    assert labels(after) == labels(fresh) == darts | {"quadcopter": "drone", "bird": "bird"}
    assert load_model(model).card == load_model().card

    # The kites' events have gone, and their verdicts still teach.
    assert "2 nothing" in cli("learn", out, "--out", model).stdout
    assert labels(scan(site, out)) == before


def test_a_second_site_does_not_undo_the_first(site, out, tmp_path):
    save(learn([out]), first := tmp_path / "first")
    scan(shutil.copy(site / "bird.mp4", tmp_path), other := tmp_path / "other", model=first)
    judge(other, {"bird": "bird"})
    save(learn([other]), second := tmp_path / "second")
    assert len(set(taught_to(load_model(second)).tracks)) == 5
    assert labels(scan(site, out, model=second))["dart later a"] == "drone"


def test_it_refuses_to_write_a_worse_model(site, tmp_path):
    for name in "abcd":
        shutil.copy(site / "quadcopter.mp4", tmp_path / f"{name}.mp4")
    scan(tmp_path, out := tmp_path / "out")
    judge(out, {"a.": "drone", "b.": "nothing", "c.": "nothing", "d.": "nothing"})
    lesson = learn([out])
    assert lesson.held_out[1].drones_alarmed < lesson.held_out[0].drones_alarmed
    with pytest.raises(DronesiftError, match="not written, since it does worse"):
        save(lesson, tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_it_overwrites_no_other_model_and_needs_verdicts(out, tmp_path):
    load_model().save(tmp_path / "mine")
    with pytest.raises(DronesiftError, match="is another model"):
        cli("learn", out, "--out", tmp_path / "mine")
    (out / "verdicts.csv").write_text("id,label\n7,drone\n")
    with pytest.raises(DronesiftError, match="no event has a verdict"):
        cli("learn", out, "--out", tmp_path / "new")


def test_a_dataset_has_only_what_was_judged(tmp_path):
    def with_a_bird(picture, time_s):
        drawn.draw(picture, drawn.bird, (280 - 30 * time_s, 130), time_s)

    times = np.arange(240) / 30
    places = [np.array([100 * t - 260, 50]) if 3 <= t < 5 else None for t in times]
    drawn_film = drawn.film(times, places, (320, 240), extra=with_a_bird)
    write_video(tmp_path / "in/a.mp4", drawn_film)
    events = scan(tmp_path / "in", out := tmp_path / "out").events.set_index("label")
    (out / "verdicts.csv").write_text(f"id,label\n{events['id']['drone']},drone\n")
    cli("dataset", out, "--out", data := tmp_path / "data")

    (video,) = data.glob("*/*.mp4")
    frames, boxes = list(ClipReader(video)), pd.read_csv(video.with_suffix(".csv"))
    drone, ignored = boxes.query("ignore == 0"), boxes.query("ignore == 1")
    assert 90 < len(frames) < 110 and 55 <= len(drone) == boxes["frame"].nunique() <= 68
    assert set(ignored["frame"]) == set(drone["frame"]) and (ignored["y"] > 100).any()
    for box in drone.iloc[5:-5].itertuples():
        x, y = int(box.x + box.w / 2), int(box.y + box.h / 2)
        assert frames[box.frame].pixels.luma[y - 1 : y + 2, x - 1 : x + 2].min() < 90

    (out / "verdicts.csv").write_text(f"id,label\n{events['id']['bird']},nothing\n")
    cli("dataset", out, "--out", data)
    (table,) = data.glob("*/*.csv")
    assert set(pd.read_csv(table).query("ignore == 0")["label"]) == {CLUTTER}
    table.write_text(table.read_text() + "0,,,,,,\n")
    edited = digests(data, "*/*.csv")
    with pytest.raises(DronesiftError, match="has been edited"):
        cli("dataset", out, "--out", data)
    assert digests(data, "*/*.csv") == edited


def test_pretrained_has_a_short_schedule_unless_one_is_given():
    scratch = preset_detectors("cpu")["sift"]

    def train(**fields):
        return DetectorSettings(
            model=scratch.model, train={"crop": 64} | fields, search={}, thresholds={}
        ).train

    assert (scratch.train.steps, train(pretrained=True).steps) == (22_000, 500)
    assert train(pretrained=True, steps=7).steps == 7 and train(pretrained=True).rendered_share


def test_a_split_says_what_it_cannot_measure():
    rows = pd.DataFrame(
        {"clip": list("abc"), "frame": 0, "label": ["drone", "drone", "bird"], "ignore": False}
    )
    val, test = blind_spots(rows, rows[["clip", "frame"]].assign(split=["train", "val", "test"]))
    assert (
        val.startswith("the val split has no footage without") and "test split has no drone" in test
    )


@pytest.mark.slow
def test_fine_tuning_keeps_the_classes_and_is_shown_beside_its_start(site, out, tmp_path):
    judge(out, {"dart": "drone", "kite": "nothing"})
    shell(
        f"dronesift dataset {out} --out data; dronesift init project --data data --pretrained",
        tmp_path,
    )
    project = tmp_path / "project"
    set_params(
        project,
        {
            "detectors.sift.train.steps": 10,
            "detectors.sift.classifier": {"steps": 1, "samples": 400},
        },
    )
    shell("dvc repro", project)
    metrics = json.loads((project / "metrics/sift.json").read_text())
    before, after = metrics["pretrained"]["test"], metrics["test"]
    assert (before["flights_detected"], after["flights_detected"]) == (0, 1)
    assert "sift before tuning" in (project / "metrics/summary.md").read_text()
    after = labels(scan(site, tmp_path / "after", model=project / "models/sift.safetensors"))
    assert (after["bird"], after["quadcopter"], after["dart later a"]) == ("bird", "drone", "drone")
    assert not [clip for clip in after if "kite" in clip]


@pytest.mark.slow
def test_the_manuals_commands_run(site, out):
    out.rename(out.with_name("found"))
    blocks = re.findall(r"```sh\n(.*?)```", (CHECKOUT / "docs/review.md").read_text(), re.DOTALL)
    assert "searched in this run: 0" in shell("".join(blocks), out.parent, FOOTAGE=site)
    assert read_params(out.parent / "site/params.yaml").detectors["sift"].starting_model()
