"""`dronesift review`, in a browser."""

import json
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import drawn
import pandas as pd
import pytest
from browser import NAME, tabs
from helpers import VIDEOS
from playwright.sync_api import expect
from sites import SIZE, reviewing, write_flight

from dronesift.archive import scan

LOOP_AT = "getComputedStyle(document.querySelector('.loop img')).objectPosition"
pytestmark = pytest.mark.slow
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    write_flight(folder / f"{NAME}.mp4")
    write_flight(folder / "low/drone.mp4", y=140, seed=1)
    write_flight(folder / "cam2/bird a.mp4", drawn.bird)
    for name in "bc":
        shutil.copy(folder / "cam2/bird a.mp4", folder / f"cam2/bird {name}.mp4")
    shutil.copy(VIDEOS / "text.mp4", folder / "broken.mp4")
    scan(folder, tmp_path_factory.getbasetemp() / "reviewed")
    return folder


@pytest.fixture
def out(archive, tmp_path, tmp_path_factory):
    return shutil.copytree(tmp_path_factory.getbasetemp() / "reviewed", tmp_path / "out")


@pytest.fixture
def opened(out):
    with tabs() as open_one, reviewing(out) as address:
        yield lambda after="", **options: open_one(address + after, **options)


def verdicts(out):
    table = pd.read_csv(out / "verdicts.csv", keep_default_na=False)
    return sorted(zip(table["file"], table["label"], table["note"], strict=True))


def saved(page, key, said):
    page.keyboard.press(key)
    expect(page.locator("#said")).to_have_text(said)


def click_on(page, x, y):
    box = page.locator("#stage").bounding_box()
    place = {"x": x / SIZE[0] * box["width"], "y": y / SIZE[1] * box["height"]}
    page.locator("#stage svg").click(position=place)


def playing(page):
    expect(page.locator("video")).to_have_js_property("readyState", 4)
    expect(page.locator("video")).to_have_js_property("videoWidth", SIZE[0])


def test_judging_by_keys_with_groups_undo_a_note_and_a_reload(opened, out):
    page = opened()
    cards = page.locator("#events figure")
    assert cards.locator("b").all_inner_texts() == ["drone", "drone", "bird"]  # alarms first
    assert f"{NAME}.mp4" in page.inner_text("#events")
    assert page.inner_text("h1").startswith("INCOMPLETE") and "broken" in page.inner_text(
        "#problems"
    )
    for cell in "0% 0px", "100% 0px":  # it plays from the first to the last
        page.wait_for_function(f"() => {LOOP_AT} === '{cell}'")

    saved(page, "d", "Saved as drone.")
    saved(page, "b", "Saved as bird.")
    saved(page, "z", "Undone.")
    assert [label for _, label, _ in verdicts(out)] == ["drone"]
    page.keyboard.press("j")
    saved(page, "n", "Saved 3 events as nothing.")
    page.keyboard.press("t")
    page.keyboard.type(f"=a flag, {NAME}")
    saved(page, "Enter", "Saved the note.")
    assert verdicts(out).count(("cam2/bird b.mp4", "nothing", f"'=a flag, {NAME}")) == 1

    page.reload()
    assert page.inner_text("#count") == "5 of 5 events, in 5 of 6 files. 4 judged."
    assert "Judged" not in cards.first.inner_text() and f"=a flag, {NAME}" in page.inner_text(
        "#events"
    )
    with page.expect_download() as download:
        page.get_by_text("Export the confirmed").click()
    assert pd.read_csv(download.value.path())["label"].tolist() == ["drone"]


def test_the_filters_live_in_the_address_and_the_counts_follow_them(opened):
    page = opened("#grouped=")
    cards = page.locator("#events figure")
    page.fill("#file", "bird b")
    assert cards.count() == 1 and "file=bird+b" in page.url
    assert page.locator("#classes").inner_text().split() == [
        "drone",
        "(0)",
        "unknown",
        "(0)",
        "bird",
        "(1)",
    ]
    page.get_by_label("bird (").uncheck()
    page.goto("data:text/plain,away")
    page.go_back()
    assert (cards.count(), page.get_by_label("bird (").is_checked()) == (0, False)
    page.go_back()
    expect(page.get_by_label("bird (")).to_be_checked()
    assert (cards.count(), page.input_value("#file")) == (1, "bird b")
    page.click("#clear")
    page.select_option("#camera", "cam2")
    assert cards.count() == 3


def test_the_timeline_picks_and_clears(opened):
    page = opened("#grouped=")
    cards, box = page.locator("#events figure"), page.locator("#timeline").bounding_box()
    page.mouse.move(box["x"] + 80, box["y"] + 30)
    page.mouse.down()
    page.mouse.move(box["x"] + 200, box["y"] + 30)
    page.mouse.up()
    assert cards.count() == 1 and "to=" in page.url
    page.click("#timeline", position={"x": 600, "y": 33})  # no event is unknown
    assert cards.count() == 5
    page.click("#timeline", position={"x": 150, "y": 10})
    assert NAME in page.inner_text("#caption") and cards.count() == 5
    page.keyboard.press("Escape")
    for count in (1, 5):
        page.click("#timeline", position={"x": 150, "y": 76})
        expect(cards).to_have_count(count)


def test_a_tab_never_overwrites_what_it_has_not_seen(opened, out):
    first, second = opened(), opened()
    second.route("**/api/news*", lambda route: route.abort())
    saved(first, "d", "Saved as drone.")
    second.keyboard.press("n")
    expect(second.locator("#said")).to_contain_text("Not saved")
    second.unroute("**/api/news*")
    expect(second.locator(".verdict")).to_have_text(["Judged drone"])
    saved(second, "b", "Saved as bird.")
    assert sorted(label for _, label, _ in verdicts(out)) == ["bird", "drone"]


def test_a_drawn_polygon_is_ignored_by_later_scans(opened, archive, out, tmp_path):
    page = opened("#file=bird")
    page.keyboard.press("Enter")
    playing(page)
    page.click("#ignore")
    for corner in ((2, 2), (318, 2), (318, 100), (2, 120)):
        click_on(page, *corner)
    page.click("#finish")
    expect(page.locator("#masks button")).to_have_count(1)
    (mask,) = json.loads((out / "ignore.json").read_text())["masks"]
    assert mask["camera"] == "cam2" and mask["polygon"][2] == pytest.approx([318, 100], abs=1)

    for done in (
        scan(archive, out),
        scan(archive, tmp_path / "new", ignore=[str(out / "ignore.json")]),
    ):
        assert done.events["label"].tolist() == ["drone", "drone"]
    page.click("#masks button")
    expect(page.locator("#masks button")).to_have_count(0)
    assert len(scan(archive, out).events) == 5


def test_a_missed_drone_is_marked_by_a_click(archive, tmp_path):
    scan(archive / "low", out := tmp_path / "blind", min_score=1)
    with tabs() as open_one, reviewing(out) as address:
        page = open_one(address)
        page.click("#browse")
        playing(page)
        page.fill("#scrub", "50")
        page.click("#missed")
        click_on(page, 143, 130)
        expect(page.locator("#hint")).to_have_text("Saved as a drone.")
        page.click("#close")
        expect(page.locator("#events figure")).to_contain_text("Judged drone")
        (row,) = pd.read_csv(address + "confirmed.csv").itertuples()
    assert row.duration_s > 1.5 and row.id.startswith("missed-")
    assert "no alarm for 1 of" in scan(archive / "low", out, min_score=1).summary["notes"][0]
    assert scan(archive / "low", out).events["id"].tolist() == [row.id]


def test_it_fits_a_phone(opened, out):
    page = opened(viewport={"width": 360, "height": 640}, has_touch=True, is_mobile=True)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.locator("#events .views").first.tap()
    playing(page)
    assert page.evaluate("viewer.scrollWidth <= viewer.clientWidth")
    expect(page.get_by_role("button", name="helicopter")).to_be_in_viewport()
    page.get_by_role("button", name="helicopter").tap()
    expect(page.locator("#said")).to_have_text("Saved as helicopter.")
    assert [label for _, label, _ in verdicts(out)] == ["helicopter"]


def test_footage_that_has_gone_says_so(archive, tmp_path):
    scan(shutil.copytree(archive / "low", tmp_path / "in"), tmp_path / "out")
    (tmp_path / "in/drone.mp4").unlink()
    with tabs() as open_one, reviewing(tmp_path / "out") as address:
        page = open_one(address)
        page.keyboard.press("Enter")
        expect(page.locator("#hint")).to_contain_text("it is gone")


def test_another_site_can_neither_read_nor_write(out, tmp_path):
    (tmp_path / "other").mkdir()
    other = ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "other")
    )
    threading.Thread(target=other.serve_forever, daemon=True).start()
    picture, event = next(out.glob("pictures/*")).name, pd.read_csv(out / "events.csv")["id"][0]
    attempts = """async ([address, picture, id]) => {
      const body = JSON.stringify([{ id, label: "nothing" }]);
      const post = (how) => fetch(`${address}api/verdicts`, { method: "POST", body, ...how });
      await post({ mode: "no-cors" }).catch(() => {});
      const image = Object.assign(new Image(), { src: `${address}pictures/${picture}` });
      const tried = await Promise.allSettled([fetch(`${address}api/news`), image.decode(),
        post({ headers: { "Content-Type": "application/json" } })]);
      return tried.map((each) => each.status);
    }"""
    with other, tabs() as open_one, reviewing(out) as address:
        page = open_one(f"http://127.0.0.1:{other.server_port}/")
        assert page.evaluate(attempts, [address, picture, event]) == ["rejected"] * 3
        assert not (out / "verdicts.csv").exists()
        assert open_one(address).evaluate(attempts, [address, picture, event]) == ["fulfilled"] * 3
        other.shutdown()
