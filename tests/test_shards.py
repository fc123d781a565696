import shutil

import numpy as np
import pytest
from helpers import VIDEOS, plain_video, store_every_frame
from hypothesis import given
from hypothesis import strategies as st

from dronesift.common.errors import DronesiftError
from dronesift.dataset.flow_shards import extract_flow
from dronesift.dataset.index import open_shards, read_index
from dronesift.dataset.shards import Shard, write_shard
from dronesift.flow.settings import FlowSettings
from dronesift.video.reader import ClipReader


@given(
    data=st.data(),
    frames=st.integers(1, 40),
    height=st.integers(1, 140),
    width=st.integers(1, 140),
    is_flow=st.booleans(),
)
def test_any_crop_of_any_frames_reads_back_exactly(
    tmp_path_factory, data, frames, height, width, is_flow
):
    pictures = np.random.default_rng(0).integers(0, 256, (frames, 3, height, width), np.uint8)
    pictures = pictures[:, :2].view(np.int8) if is_flow else pictures
    path = tmp_path_factory.mktemp("shard") / "clip.npz"
    write_shard(path, pictures)
    wanted = data.draw(st.lists(st.integers(0, frames - 1), min_size=1, max_size=9))
    x, y, w, h = data.draw(
        st.tuples(
            st.integers(0, width - 1),
            st.integers(0, height - 1),
            st.integers(1, 150),
            st.integers(1, 150),
        )
    )
    padded = np.pad(pictures, ((0, 0), (0, 0), (0, h), (0, w)))
    assert np.array_equal(
        Shard(path).read(wanted, (x, y, w, h)), padded[wanted, :, y : y + h, x : x + w]
    )


def test_a_frame_shard_holds_the_decoded_pixels(footage, prepared):
    shard = open_shards(prepared[0], ["synthetic_000"])["synthetic_000"]
    decoded = [frame.rgb() for frame in ClipReader(footage / "synthetic_000.mp4")]
    assert np.array_equal(shard.read(range(shard.frames)), decoded)


def test_only_new_or_changed_clips_are_computed(footage, tmp_path):
    raw, frames, flow = (
        shutil.copytree(footage, tmp_path / "raw"),
        tmp_path / "frames",
        tmp_path / "flow",
    )

    def update(settings=None):
        return store_every_frame(raw, tmp_path), extract_flow(
            frames, flow, settings or FlowSettings()
        )

    assert update() == (5, 5)
    (raw / "synthetic_000.csv").write_text("frame,label,x,y,w,h\n0,,,,,\n")
    (raw / "synthetic_001.mp4").rename(raw / "renamed.mp4")
    assert update() == (0, 0)
    plain_video(raw / "added.mp4", size=(64, 48))
    assert update() == (1, 1)
    plain_video(raw / "added.mp4", size=(64, 48), shade=20)
    assert update() == (1, 1)
    (raw / "synthetic_002.mp4").unlink()
    assert update() == (0, 0)
    assert len(list(frames.glob("*.npz"))) == len(list(flow.glob("*.npz"))) == 5
    assert update(FlowSettings(window=5)) == (0, 5)


@pytest.mark.slow
def test_every_awkward_video_extracts_in_one_dataset(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("DRONESIFT_WORKERS", "2")
    store_every_frame(VIDEOS, tmp_path)
    extract_flow(tmp_path / "frames", tmp_path / "flow", FlowSettings())
    assert read_index(tmp_path / "frames")["status"].value_counts().to_dict() == {
        "ok": 34,
        "partial": 10,
        "refused": 5,
    }
    assert len(read_index(tmp_path / "flow")) == 44
    assert capsys.readouterr().err.count("warning:") == 15


def test_a_failed_write_keeps_the_old_file_and_leaves_no_scrap(tmp_path):
    def failing():
        yield from np.zeros((20, 3, 8, 8), np.uint8)
        raise OSError(28, "No space left on device")

    (path := tmp_path / "clip.npz").write_bytes(b"old")
    with pytest.raises(OSError, match=r"No space.*clip\.npz"):
        write_shard(path, failing())
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]
    with pytest.raises(DronesiftError, match="damaged shard"):
        Shard(path)
