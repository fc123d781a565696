"""metrics/report.html, in headless Chromium."""

import shutil

import pandas as pd
import pytest
from browser import LABEL, NAME, tabs
from helpers import card_of, detection_table, shared
from projects import set_params, shell, tiny_project

from dronesift.dataset.index import open_shards
from dronesift.evaluation.evaluate import evaluate
from dronesift.models.thresholds import ThresholdSettings
from dronesift.report.comparison import comparison_page
from dronesift.report.headline import SYNTHETIC, about_the_data, about_the_leader

pytestmark = pytest.mark.slow
PHONE = {"viewport": {"width": 360, "height": 740}}


@pytest.fixture
def opened():
    with tabs() as open_one:
        yield open_one


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_models_that_err_in_each_way(opened, prepared, tmp_path):
    frames, _, labels = prepared
    names = {"synthetic_000": NAME, "synthetic_001": "b"}
    shards = {names[clip]: shard for clip, shard in open_shards(frames, names).items()}
    labels = labels[labels["clip"].isin(names)].replace({"clip": names, "label": {"bird": LABEL}})
    labels = labels.assign(split=labels["clip"].map({NAME: "test", "b": "val"}), content="")
    timeline = labels[["clip", "frame"]].drop_duplicates()
    timeline = timeline.assign(time_s=timeline["frame"] / 30, searched=True, scored=True)
    drones = labels[labels["label"] == "drone"]
    right = drones.assign(score=0.9, objectness=0.9, track=0)[list(detection_table([]))]
    models = {
        "astray": (right.assign(y=right["y"] + 20), 1),
        "good": (right, 1),
        "unsure": (right.assign(score=0.35, objectness=0.35), 1),
        "misnaming": (right.assign(label=LABEL), 1),
        "gated": (right.assign(y=right["y"] + 20, score=0.1, objectness=0.1), 0),
    }
    settings, card = ThresholdSettings(score=0.5), card_of()
    evaluations = {
        key: evaluate(found, timeline.assign(searched_share=share), labels, settings, card)[1]
        for key, (found, share) in models.items()
    }
    headline = about_the_data(NAME, True, labels)
    headline += about_the_leader({key: each.details for key, each in evaluations.items()})
    (tmp_path / "page.html").write_text(comparison_page(evaluations, headline, labels, shards))
    page = opened(tmp_path / "page.html", **PHONE)

    synthetic, data, leader, alarms = page.locator("h1 + div p").all_inner_texts()
    assert synthetic == SYNTHETIC and f"1 clip from the folder {NAME}" in data
    assert leader.startswith("good leads") and "not certain" in leader and "1 of 1 flight" in alarms
    assert page.locator("tr", has_text="good").first.inner_text().split()[1:4] == ["1.000"] * 3
    assert page.locator("th", has_text=LABEL).count() == 2
    assert {"P:", "Drone AP loose:", "False alarms:"} <= set(page.locator("dt").all_inner_texts())

    chart = page.locator(".charts svg").last
    lines = chart.locator("polyline").all()
    assert len({line.get_attribute("stroke-dasharray") for line in lines}) == len(models)
    rings = dict(zip(models, chart.locator(".chosen").all(), strict=True))
    x, y = ({k: float(ring.get_attribute(f"c{a}")) for k, ring in rings.items()} for a in "xy")
    assert y["good"] < y["unsure"] and x["good"] == x["unsure"] < x["astray"]
    assert "0" in chart.locator("text").all_text_contents()
    assert chart.locator("text").first.bounding_box()["height"] >= 10

    reasons = page.locator(".why").all_inner_texts()[::2]
    assert [reason.split(".")[0].split(":")[0] for reason in reasons] == [
        "Nothing was found there, though the whole frame was searched",
        "Low score",
        "Wrong class",
        "The gate skipped this frame",
    ]
    assert page.locator(".cards b").all_inner_texts()[:4] == ["Miss"] * 2 + ["False box"] * 2
    assert page.locator(".cards small", has_text=NAME).count() == 5
    assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
    assert fits(page)


def test_a_lead_is_beyond_the_intervals_only_where_they_are_apart():
    def said(second):
        alarms = {"flights": 4, "flights_detected": 0.75, "false_alarms": 0, "hours": 1}
        figures = {"a": (0.9, [0.8, 0.95]), "b": (0.5, second)}
        details = {k: {"ap": ap, "intervals": {"ap": i}} | alarms for k, (ap, i) in figures.items()}
        return " ".join(about_the_leader({key: {"test": d} for key, d in details.items()}))

    assert "beyond the intervals. It raises an alarm for 3 of 4 flights" in said([0.3, 0.79])
    assert "overlaps that of b" in said([0.3, 0.81])
    split = pd.DataFrame({"clip": ["a", "a"], "split": ["train", "test"]})
    assert "flatters" in about_the_data("raw", False, split)[0]


def test_one_model_on_real_footage(opened, tmp_path):
    (raw := tmp_path / "raw").mkdir()
    for clip in "IR_DRONE_001", "IR_DRONE_016", "IR_DRONE_046":
        for file in shared("halmstad/infrared").glob(f"{clip}*"):
            shutil.copy(file, raw)
    project = tiny_project(tmp_path / "site", raw, "spatiotemporal")
    model = "detectors.spatiotemporal.model"
    set_params(project, {"predict.every": 60, f"{model}.input": "frames", f"{model}.window": 1})
    shell("dvc repro", project)
    page = opened(project / "metrics/report.html", **PHONE)
    data, figure = page.locator("#headline p").all_inner_texts()
    assert data == "Tested on 1 clip from the folder raw. No model trained on them."
    assert figure.startswith("spatiotemporal has a drone AP of") and "lead" not in figure
    assert page.locator(".chosen").count() == 1 and page.locator(".why").count() and fits(page)
