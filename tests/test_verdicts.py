"""verdicts.csv, what survives with it, and the server's refusals."""

import shutil

import drawn
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from helpers import cli
from hypothesis import given
from hypothesis import strategies as st
from sites import judge, write_flight

from dronesift.archive import scan
from dronesift.archive.catalogue import Catalogue, Entry, Leg, Video
from dronesift.archive.groups import look_alikes
from dronesift.archive.identity import carry_over
from dronesift.archive.verdicts import Change, Verdict, Verdicts
from dronesift.common.errors import DronesiftError
from dronesift.models.card import load_model
from dronesift.review.folder import Folder
from dronesift.review.server import review_app

CLASSES = "bird", "drone"


def file_of(folder, content=None):
    if content is not None:
        (folder / "verdicts.csv").write_bytes(content)
    return Verdicts(folder / "verdicts.csv", folder / "lock")


def test_a_change_leaves_the_rest_of_a_persons_file_as_it_was(tmp_path):
    before = (
        '\ufeffMonday\r\n ID ;Label;Who\r\nEV-1; Drone ;"A;\r\nB"\r\n\r\nev-2;bird;C\r\nev-3;bird'
    )
    verdicts = file_of(tmp_path, before.encode())
    assert verdicts.read(CLASSES)["ev-1"] == Verdict("drone")
    verdicts.change({"ev-2": Change(Verdict("nothing", "a; b"), "bird", {})})
    verdicts.change(
        {"ev-3": Change(Verdict(), "bird", {}), "ev-4": Change(Verdict("drone"), "", {})}
    )
    assert verdicts.path.read_bytes().decode() == (
        '\ufeffMonday\r\n ID ;Label;Who;note\r\nEV-1; Drone ;"A;\r\nB"\r\n'
        'ev-2;nothing;C;"a; b"\r\nev-4;drone;;\r\n'
    )


@given(
    st.lists(
        st.tuples(
            st.sampled_from("abc"),
            st.sampled_from(["", *CLASSES]),
            st.text(st.characters(codec="utf-8", exclude_characters="\0")).map(str.strip),
        )
    )
)
def test_whatever_is_saved_is_read_back(tmp_path_factory, changes):
    folder, expected = tmp_path_factory.mktemp("verdicts"), {}
    verdicts = file_of(folder)
    for name, label, note in changes:
        verdicts.change(
            {name: Change(Verdict(label, note), expected.get(name, Verdict()).label, {})}
        )
        expected[name] = Verdict(label, note)
    assert file_of(folder).read(CLASSES) == {n: v for n, v in expected.items() if any(v)}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("id,label\na,dorne\n", "line 2: 'dorne' is not a label here. Write one of bird, drone"),
        ("id,label\na,drone\na,bird\n", "line 3: a has another label on line 2"),
        ("id,label\n,drone\n", "line 2: no id"),
        ("event,label\n1,drone\n", "no header row has all of id,label"),
    ],
)
def test_a_slip_is_named(text, said, tmp_path):
    with pytest.raises(DronesiftError, match=said):
        file_of(tmp_path, text.encode()).read(CLASSES)


def catalogue_of(*flights):
    """Each is an id, a start, an end and a height."""
    catalogue = Catalogue(CLASSES)
    catalogue.add(Video(source="s", file="a.mp4", clip="a", address="a.mp4"))
    for name, start, end, y in flights:
        path, legs = [(t, 10 * t, y) for t in (start, end)], [Leg("s", "", 0, start, end)]
        catalogue.add(
            Entry(
                id=name,
                label="drone",
                score=1,
                target_chance=1,
                path=path,
                size=20,
                legs=legs,
                take="",
            )
        )
    return catalogue


@pytest.mark.parametrize(
    ("verdict", "flight", "ids"),
    [
        ("nothing", (1.2, 3.3, 52), ["old"]),
        ("nothing", (0, 20, 50), ["new", "old"]),  # a dismissal is not stretched
        ("drone", (0, 20, 50), ["old"]),
        ("drone", (1, 3, 90), ["new", "old"]),
        (None, (1, 3, 90), ["new"]),
    ],
)
def test_a_verdict_follows_its_flight_and_no_other(verdict, flight, ids):
    earlier, verdicts = catalogue_of(("old", 1, 3, 50)), {"old": verdict} if verdict else {}
    assert list(carry_over(earlier, catalogue_of(("new", *flight)), verdicts, True).entries) == ids


def test_look_alikes_share_a_path():
    groups = look_alikes(
        catalogue_of(("a", 1, 3, 70), ("b", 1, 4, 90), ("c", 1, 20, 70), ("d", 1, 3, 150))
    )
    assert list(groups.values()) == [0, 0, 2, 3]


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    write_flight(folder / "drone.mp4")
    write_flight(folder / "bird.mp4", drawn.bird)
    return folder


def test_verdicts_survive_another_model_and_a_moved_archive(archive, tmp_path):
    first = scan(archive, out := tmp_path / "out").events
    judge(out, {"drone": "drone", "bird": "nothing"})
    written, model = (out / "verdicts.csv").read_bytes(), load_model()
    search = model.card.search.model_copy(update={"delay_s": 0.1, "gate": False})
    model.with_card(search=search).save(tmp_path / "other")
    moved = shutil.copytree(archive, tmp_path / "moved")
    again = scan(moved, out, model=tmp_path / "other")
    assert again.scanned == 2 and again.events["id"].tolist() == first["id"].tolist()

    assert scan(moved, out, min_score=1).events.empty
    kept = Folder(out).catalogue.entries.values()
    assert [(entry.id, entry.current) for entry in kept] == [(name, False) for name in first["id"]]
    assert all((out / f"pictures/{entry.take}.jpg").exists() for entry in kept)
    assert "1 drone" in cli("dataset", out, "--out", tmp_path / "data").stdout
    assert (out / "verdicts.csv").read_bytes() == written


def test_the_server_gives_only_the_results_and_only_under_its_own_name(archive, tmp_path):
    scan(archive, out := tmp_path / "out")
    (tmp_path / "secret.jpg").write_text("secret")
    (out / "pictures/link.jpg").symlink_to(tmp_path / "secret.jpg")
    client = TestClient(review_app(Folder(out), tmp_path), "http://127.0.0.1:8321")
    assert client.get("/").status_code == 200
    assert client.get("/", headers={"Host": "rebound.invalid:8321"}).status_code == 403
    for path in ("pictures/link.jpg", "pictures/%2e%2e/%2e%2e/secret.jpg", ".scan/lock", "docs"):
        assert client.get(f"/{path}").status_code == 404
    assert "no longer" in client.get("/footage/secret?start=0&end=1").text
    event = pd.read_csv(out / "events.csv")["id"][0]
    for wrong in ({"id": event, "label": "=cmd"}, {"id": "ev-0", "label": "drone"}):
        assert client.post("/api/verdicts", json=[wrong]).status_code == 409
    source = next(iter(Folder(out).catalogue.videos))
    whole = {"scope": "file", "polygon": [[0, 0], [999, 0], [0, 999]]}
    assert "whole picture" in client.post(f"/api/masks/{source}", json=whole).text
    assert not (out / "verdicts.csv").exists() and not (out / "ignore.json").exists()


def test_a_folder_with_no_results_is_told_to_scan(tmp_path):
    with pytest.raises(DronesiftError, match="holds no results"):
        cli("review", tmp_path)
