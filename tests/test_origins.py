"""Cameras and real times, from recorders' names and from metadata."""

import av
import numpy as np
import pytest
from helpers import flight, sky
from hypothesis import given
from hypothesis import strategies as st

from dronesift.archive import scan
from dronesift.archive.origins import Origins, time_at
from dronesift.common.errors import DronesiftError
from dronesift.video.writer import write_video

LOCAL, UTC = "2025-05-01T10:59:58.000", "2025-05-01T10:59:58.000+00:00"


def read(file, **options):
    (origin,) = Origins(**options).of_names("/archive", [file])
    return origin.camera, time_at(origin.start, 0)


@pytest.mark.parametrize(
    ("file", "camera", "time"),
    [
        ("recordings/2025-05-01/10/roof/59.58.mp4", "roof", UTC),
        ("4K05/2025-05-01/001/dav/10/10.59.58-11.00.02[R][0@0][0].dav", "4K05/001", LOCAL),
        ("NVR_ch3_main_20250501105958_20250501110000.dav", "NVR_ch3", LOCAL),
        ("192.168.1.64_01_20250501105958123.mp4", "192.168.1.64_01", LOCAL),
        ("gate.20250501_105958Z.mp4", "gate", UTC),
        ("Front door-20250501-125958-1746097198.mp4", "Front door", UTC),
        ("34020000001320000001-20250501105958.mp4", "34020000001320000001", LOCAL),
        ("yard/2025-05-01_10-59-58-000000.mp4", "yard", LOCAL),
        ("Camera1/2025-05-01/10-59-58.mp4", "Camera1", LOCAL),
        ("ch01_20250501105958.mp4", "ch01", LOCAL),
        ("VID_20250501_105958.mp4", "", LOCAL),
        ("2025-05-01T10-59-58+0200.mkv", "", LOCAL + "+02:00"),
        # None of these says enough.
        ("01-05-2025 10.59.58.mp4", "", ""),
        ("2025-05-01 10.59.58 PM.mp4", "", ""),
        ("2025-05-01.mp4", "", ""),
        ("10.59.58.mp4", "", ""),
        ("20251341105958.mp4", "", ""),
        ("beach 12/00010000123000000.mp4", "", ""),
    ],
)
def test_recorders_names(file, camera, time):
    assert read(file) == (camera, time)


def test_a_zone_places_a_local_time_unless_it_happens_twice():
    paris = {"timezone": "Europe/Paris"}
    assert read("20250501_105958.mp4", **paris)[1] == LOCAL + "+02:00"
    assert read("2025-05-01/10/roof/59.58.mp4", **paris)[1] == "2025-05-01T12:59:58.000+02:00"
    assert read("20251026_023000.mp4", **paris)[1] == "2025-10-26T02:30:00.000"
    (origin,) = Origins(**paris).of_names("/", ["20250330_015930.mp4"])
    assert time_at(origin.start, 60) == "2025-03-30T03:00:30.000+02:00"


def test_a_pattern_of_ones_own():
    assert read("a/roof/01.05.25/105958_x.mp4", pattern="{camera}/%d.%m.%y/%H%M%S*") == (
        "roof",
        LOCAL,
    )
    assert read("roof/20250501_105958.mp4", pattern="{camera}/*") == ("roof", LOCAL)
    for slip in ("%H%M", "%Q", "{camera}/{camera}", "plain", "{camera}-%s"):
        with pytest.raises(DronesiftError, match="--name-pattern"):
            read("a.mp4", pattern=slip)
    with pytest.raises(DronesiftError, match="no such zone"):
        Origins(timezone="../Paris")


@given(st.text("0129-_./ chamTZ%*{}", max_size=40))
def test_no_name_or_pattern_is_a_traceback(text):
    read(f"a{text}a.mp4")
    try:
        read("a.mp4", pattern=text)
    except DronesiftError as error:
        assert "--name-pattern" in str(error)


def test_two_recorders_first_channels_are_two_cameras():
    origins = Origins().of_names("/", ["north/ch1_a.mp4", "south/ch1_a.mp4", "south/ch2_a.mp4"])
    assert [origin.camera for origin in origins] == ["north/ch1", "south/ch1", "ch2"]


@pytest.fixture(scope="module")
def halves():
    pictures = sky(120, flight(30, ((20, 40), 0), ((260, 70), 60)))
    return pictures[:60], pictures[60:]


@pytest.mark.parametrize(
    ("second", "events"), [("1/ch1 20250501_110000", 1), ("2/ch1 20250501_113000", 2)]
)
def test_the_clock_decides_whether_a_flight_goes_on(second, events, halves, tmp_path):
    for name, pictures in zip(("2/ch1 20250501_105958", second), halves, strict=True):
        write_video(tmp_path / f"in/{name}.mp4", pictures)
    found = scan(tmp_path / "in", tmp_path / "out").events
    assert len(found) == events and set(found["camera"]) == {"ch1"}
    assert found["start_time"][0].startswith(("2025-05-01T10:59:59", "2025-05-01T10:59:58.9"))
    assert events == 2 or found["end_time"][0].startswith("2025-05-01T11:00:0")


def test_metadata_gives_a_time_unless_it_was_copied_to_each_part(halves, tmp_path):
    for name, pictures in zip(("part1", "part2"), halves, strict=True):
        with av.open(str(tmp_path / f"{name}.mp4"), "w") as video:
            video.metadata["creation_time"] = "2025-05-01T10:59:58Z"
            stream = video.add_stream("libx264", 30, width=256, height=192)
            for picture in pictures:
                video.mux(
                    stream.encode(
                        av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
                    )
                )
            video.mux(stream.encode())
    (time,) = scan(tmp_path / "part2.mp4", tmp_path / "out", timezone="UTC").events["start_time"]
    assert time == UTC
    assert scan(tmp_path, tmp_path / "out").events["start_time"].tolist() == [""]
