"""The scan's page, in headless Chromium, with markup wherever a user's text can be."""

import shutil

import pytest
from browser import LABEL, NAME, tabs
from helpers import VIDEOS, flight, sky

from dronesift.archive import scan
from dronesift.models.card import load_model
from dronesift.video.writer import write_video

pytestmark = pytest.mark.slow


@pytest.fixture
def opened():
    with tabs() as open_one:
        yield open_one


def test_the_scan_page(opened, tmp_path):
    pictures = sky(40, flight(0, ((20, 40), 0), ((120, 70), 40)))
    write_video(video := tmp_path / f"in/{NAME}.mp4", pictures)
    for number in range(62):
        shutil.copy(video, tmp_path / f"in/copy {number}.mp4")
    shutil.copy(VIDEOS / "text.mp4", tmp_path / f"in/bad {NAME}.mp4")
    classes = f"{LABEL}1", "drone", f"{LABEL}2", f"{LABEL}3"  # so that a drone gets a label
    load_model().with_card(classes=classes).save(model := tmp_path / NAME)
    events = scan(tmp_path / "in", tmp_path / "out", model=model, min_score=0.05).events
    page = opened(tmp_path / "out/report.html")

    cards, first = page.locator("#events figure"), page.locator("#events figure").first
    assert page.inner_text("h1").startswith("INCOMPLETE")
    assert f"bad {NAME}.mp4" in page.inner_text("#problems")
    assert (
        page.locator("#problems").bounding_box()["y"]
        < page.locator("#timeline").bounding_box()["y"]
    )
    assert f"{NAME}.mp4" in page.inner_text("#events") and LABEL in page.inner_text("#events")
    assert first.locator(".loop img").evaluate(
        "image => image.decode().then(() => image.naturalWidth)"
    )
    assert cards.count() == 60
    page.click("#more")
    assert cards.count() == min(120, len(events))

    label, least = events["label"][0], round(events["score"].max() - 0.02, 2)
    page.get_by_label(f"{label} (").uncheck()
    assert label not in cards.locator("b").all_inner_texts()
    page.get_by_label(f"{label} (").check()
    page.fill("#score", f"{least:g}")
    assert set(cards.locator("b").all_inner_texts()) == set(
        events["label"][events["score"] >= least]
    )
    page.fill("#score", "1")
    assert cards.count() == 0
    assert page.get_by_label(f"{label} (0)").is_checked()
    assert page.locator("#judging").count() == 0
