from collections import Counter

import pandas as pd
import pytest
from helpers import label_table, model_of
from hypothesis import given
from hypothesis import strategies as st

from dronesift.common.errors import DronesiftError
from dronesift.dataset.assignment import assign_clips, read_assignments, write_assignments
from dronesift.dataset.settings import SplitSettings
from dronesift.dataset.split import split_frames
from dronesift.video.window import nearest_frames

NOTHING = pd.DataFrame(columns=["clip", "split", "content", "rule"], dtype=str)


def dataset(classes, frames=1, **columns):
    names = [f"c{n:03}" for n in range(len(classes))]
    clips = pd.DataFrame(
        {"clip": names, "content": [f"video {name}" for name in names], "split": ""} | columns
    )
    rows = [
        (name, frame, label, 0, 0, 5, 5)
        for name, label in zip(names, classes, strict=True)
        for frame in range(frames)
    ]
    return clips, label_table(rows)


def assigned(clips, labels, earlier=NOTHING, **settings):
    return assign_clips(clips, labels, earlier, SplitSettings(**settings))


def splits(table):
    return dict(zip(table["clip"], table["split"], strict=True))


def test_each_class_is_split_seven_two_one():
    chosen = assigned(*dataset(["drone"] * 30 + ["bird"] * 10))["split"].tolist()
    assert Counter(chosen[:30]) == {"train": 21, "val": 6, "test": 3}
    assert Counter(chosen[30:]) == {"train": 7, "val": 2, "test": 1}


@given(st.lists(st.sampled_from(["drone", "bird"]), min_size=2, max_size=25), st.data())
def test_adding_clips_moves_no_other(classes, data):
    before = assigned(*dataset(classes[: data.draw(st.integers(1, len(classes) - 1))]))
    assert splits(before).items() <= splits(assigned(*dataset(classes), before)).items()


def test_a_clip_keeps_its_split_when_renamed_or_brought_back(tmp_path):
    clips, labels = dataset(["drone"] * 10)
    write_assignments(tmp_path / "splits.csv", first := assigned(clips, labels))
    fewer = assigned(clips[:4], labels, read_assignments(tmp_path / "splits.csv"))
    renamed = (table.assign(clip="new " + table["clip"]) for table in (clips, labels))
    after = splits(assigned(*renamed, fewer))
    assert {clip: after[f"new {clip}"] for clip in clips["clip"]} == splits(first)


def test_new_settings_split_afresh():
    data = dataset(["drone"] * 30)
    assert Counter(assigned(*data, assigned(*data), ratios=(1, 1, 1))["split"]) == {
        "train": 10,
        "val": 10,
        "test": 10,
    }


def test_clips_csv_overrides_what_was_assigned():
    first = assigned(*dataset(["drone"] * 3))
    wanted = (
        ["val", "test", "train"]
        if first["split"].tolist() != ["val", "test", "train"]
        else ["test", "val", "train"]
    )
    assert assigned(*dataset(["drone"] * 3, split=wanted), first)["split"].tolist() == wanted


def test_a_scene_stays_together():
    scenes = [f"scene {n % 5}" for n in range(20)]
    chosen = assigned(*dataset(["drone"] * 20, scene=scenes), by="scene")["split"].tolist()
    assert len(set(zip(scenes, chosen, strict=True))) == 5
    assert set(chosen) == {"train", "val", "test"}
    with pytest.raises(DronesiftError, match="no such column"):
        assigned(*dataset(["drone"] * 3), by="site")


def test_copies_of_one_video_never_part():
    chosen = assigned(*dataset(["drone"] * 20, content=list("abcdefghij") * 2))["split"].tolist()
    assert chosen[:10] == chosen[10:]
    with pytest.raises(DronesiftError, match="same video"):
        assigned(*dataset(["drone"] * 2, content="same", split=["train", "test"]))


@given(clips=st.integers(1, 2), frames=st.integers(60, 400), window=st.sampled_from([1, 9, 15]))
def test_no_frame_of_a_window_crosses_the_split(clips, frames, window):
    catalogue, labels = dataset(["drone"] * clips, frames)
    table = split_frames(labels, assigned(catalogue, labels), SplitSettings())
    seen = {
        split: {
            (row.clip, i)
            for row in rows.itertuples()
            for i in nearest_frames(range(frames), row.frame, model_of(window=window).offsets, 1)
        }
        for split, rows in table.groupby("split")
    }
    assert len(seen) == 3
    assert sum(map(len, seen.values())) == len(set().union(*seen.values()))


def test_time_blocks_share_out_the_flight_and_not_the_empty_sky():
    clips, _ = dataset(["drone"])
    labels = label_table(
        [("c000", n, "drone", 0, 0, 5, 5) if 100 <= n < 236 else ("c000", n) for n in range(1000)]
    )
    table = split_frames(labels, assigned(clips, labels), SplitSettings()).merge(labels.dropna())
    assert table["split"].value_counts().to_dict() == pytest.approx(
        {"train": 70, "val": 20, "test": 10}, abs=1
    )


def test_by_frame_mixes_every_clip():
    clips, labels = dataset(["drone"] * 2, 1000)
    table = split_frames(labels, assigned(clips, labels, by="frame"), SplitSettings(by="frame"))
    for _, rows in table.groupby("clip"):
        assert rows["split"].value_counts(normalize=True).to_dict() == pytest.approx(
            {"train": 0.7, "val": 0.2, "test": 0.1}, abs=0.05
        )


def test_too_little_footage_says_so():
    clips, labels = dataset(["drone"], 12)
    with pytest.raises(DronesiftError, match="left for val or test"):
        split_frames(labels, assigned(clips, labels), SplitSettings())


def test_by_frame_still_keeps_a_declared_test_clip_whole():
    clips, labels = dataset(["drone"] * 2, 100, split=["", "test"])
    table = split_frames(labels, assigned(clips, labels, by="frame"), SplitSettings(by="frame"))
    assert table.groupby("clip")["split"].nunique().tolist() == [3, 1]
