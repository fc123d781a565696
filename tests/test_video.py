import csv
import shutil

import av
import cv2
import numpy as np
import pytest
from helpers import VIDEOS
from hypothesis import given
from hypothesis import strategies as st

from dronesift.common.errors import DronesiftError
from dronesift.dataset.discovery import find_clips
from dronesift.video.clock import Clock
from dronesift.video.decoder import Decoder, ThreadedDecodingFailed
from dronesift.video.frame import Frame
from dronesift.video.pixels import Yuv420Pixels
from dronesift.video.reader import ClipReader, read_info

CASES = list(csv.DictReader((VIDEOS / "expected.csv").read_text(encoding="utf-8").splitlines()))


def cases(*outcomes):
    chosen = [case for case in CASES if case["outcome"] in outcomes]
    return pytest.mark.parametrize("case", chosen, ids=[case["file"] for case in chosen])


def square_x(frame):
    """Source frame i shows a bright square at x = 8 + 2i."""
    return int(np.argmax(frame.rgb()[1, 44] > 200))


@cases("ok", "partial")
def test_awkward_video_gives_its_known_result(case):
    reader = ClipReader(VIDEOS / case["file"])
    frames = list(reader)
    info = reader.info()
    assert info.status == case["outcome"]
    assert (info.width, info.height) == (int(case["width"]), int(case["height"]))
    assert case["frames"] in ("", str(info.frames))
    if case["last_time_s"]:
        assert info.times[-1] == pytest.approx(float(case["last_time_s"]), abs=0.002)
    assert (np.diff(info.times) > 0).all()
    first = int(case["first_square_x"])
    assert frames[0].rgb()[:, 44, [0, first + 4]] == pytest.approx(
        np.array([[128, 240]] * 3), abs=3
    )
    trusted = frames if info.status == "ok" else frames[: info.usable_frames]
    assert len(trusted) >= min(20, len(frames))
    assert [square_x(frame) for frame in trusted] == [first + 2 * n for n in range(len(trusted))]


@cases("refused")
def test_what_is_no_video_is_refused_by_name(case):
    with pytest.raises(DronesiftError, match=case["file"]):
        read_info(VIDEOS / case["file"])


@pytest.mark.parametrize("container", ["mp4", "ts", "mkv", "avi"])
def test_frames_after_damage_keep_their_numbers_and_times(container):
    recovered = list(ClipReader(VIDEOS / f"zeroed_middle.{container}"))[-30:]
    assert [(frame.index, square_x(frame)) for frame in recovered] == [
        (n, 8 + 2 * n) for n in range(30, 60)
    ]
    assert [frame.time_s for frame in recovered] == pytest.approx(np.arange(30, 60) / 30, abs=0.002)


def test_labels_are_not_trusted_past_a_change_of_size():
    assert read_info(VIDEOS / "resolution_change.ts").usable_frames == 30


def test_a_colon_in_the_name_is_not_a_protocol(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    copy = shutil.copy(VIDEOS / "hevc.mp4", tmp_path / "cam:12:30.mp4")
    assert read_info(copy.relative_to(tmp_path)).frames == 60


def test_images_play_in_natural_order_and_a_broken_one_shifts_nothing(tmp_path):
    for number in (1, 2, 10, 11):
        cv2.imwrite(str(tmp_path / f"img{number}.png"), np.full((8, 8), number, np.uint8))
    (tmp_path / "img3.png").write_text("not a picture")
    reader = find_clips(tmp_path)[0].reader()
    assert [(frame.index, frame.rgb()[0, 0, 0]) for frame in reader] == [
        (0, 1),
        (1, 2),
        (3, 10),
        (4, 11),
    ]
    assert (reader.info().status, reader.info().usable_frames) == ("partial", 2)


def test_a_transport_stream_that_lost_whole_frames_is_damaged(tmp_path):
    """Every frame is a keyframe, so the decoder has nothing to complain of."""
    with av.open(tmp_path / "whole.ts", "w") as container:
        stream = container.add_stream("libx264", 30, {"g": "1"}, width=64, height=64)
        for _ in range(40):
            container.mux(
                stream.encode(av.VideoFrame.from_ndarray(np.zeros((64, 64, 3), np.uint8)))
            )
        container.mux(stream.encode())
    with av.open(tmp_path / "whole.ts") as container:
        starts = [packet.pos for packet in container.demux()]
    content = (tmp_path / "whole.ts").read_bytes()
    (tmp_path / "holed.ts").write_bytes(content[: starts[20]] + content[starts[23] :])
    assert read_info(tmp_path / "whole.ts").status == "ok"
    holed = read_info(tmp_path / "holed.ts")
    assert (holed.status, holed.usable_frames) == ("partial", 20)


def test_repeated_stamps_do_not_make_the_clock_drift():
    clock, times = Clock(period=0.1), []
    for stamp in (5.0, 5.1, 5.1, 5.3, 5.2, 5.5):
        clock.advance(stamp)
        times.append(clock.now)
    assert (np.diff(times) > 0).all()
    assert times[-1] == pytest.approx(0.5)


@cases("ok", "partial")
def test_threads_give_the_same_frames_or_ask_for_care(case):
    def decoded(cores):
        decoder = Decoder(VIDEOS / case["file"], cores)
        return [(f.index, f.time_s, square_x(f)) for f in decoder], bool(decoder.damage)

    try:
        assert decoded(cores=3) == decoded(cores=1)
    except ThreadedDecodingFailed:
        assert case["outcome"] == "partial" or case["file"] == "clock_reset.ts"


@pytest.mark.parametrize(
    ("video", "lost_s"),
    [
        ("zeroed_middle.mp4", 0.2),
        ("truncated_at_packet.mp4", 1),
        ("truncated.mkv", 0.77),
        ("gap_5s.mp4", 0),
    ],
)
def test_time_lost_to_damage_is_counted_and_a_pause_is_not(video, lost_s):
    decoder = Decoder(VIDEOS / video)
    list(decoder)
    assert decoder.lost_s == pytest.approx(lost_s, abs=0.1)


def noise_picture():
    planes = np.random.default_rng(0).integers(0, 256, (72, 64), np.uint8)
    return av.VideoFrame.from_ndarray(planes, "yuv420p")


@pytest.mark.parametrize("colour_space", [1, 2, 5])
@pytest.mark.parametrize("colour_range", [1, 2])
def test_colours_are_ffmpegs(colour_space, colour_range):
    picture = noise_picture()
    picture.colorspace, picture.color_range = colour_space, colour_range
    ours = Frame(0, 0, Yuv420Pixels(picture)).rgb().transpose(1, 2, 0)
    assert np.abs(ours.astype(int) - picture.to_ndarray(format="rgb24")).max() <= 3


@given(x=st.integers(0, 40), y=st.integers(0, 30), w=st.integers(1, 24), h=st.integers(1, 18))
def test_a_region_has_the_pixels_of_the_whole_picture(x, y, w, h):
    frame = Frame(0, 0, Yuv420Pixels(noise_picture()))
    assert np.array_equal(frame.rgb((x, y, w, h)), frame.rgb()[:, y : y + h, x : x + w])
