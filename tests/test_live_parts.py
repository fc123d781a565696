"""The parts of `watch` that need no server."""

import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import av
import drawn
import numpy as np
import pytest
from helpers import VIDEOS, cli

from dronesift.archive import scan
from dronesift.archive.catalogue import Catalogue, Entry, Leg, Video
from dronesift.archive.masks import drawn_masks
from dronesift.archive.results import Results
from dronesift.common.errors import DronesiftError
from dronesift.live.addresses import Address
from dronesift.live.health import BLANK, FROZEN, PictureCheck
from dronesift.live.pace import Pace
from dronesift.live.packets import CameraDown, Timeline
from dronesift.live.retention import make_room
from dronesift.live.settings import STREAMS, cameras_of
from dronesift.live.streams import NetworkStream
from dronesift.live.worker import _decoder
from dronesift.review.folder import Folder
from dronesift.video.decoder import Decoder
from dronesift.video.writer import write_video


def test_a_password_comes_from_the_environment_whatever_is_in_it(monkeypatch):
    monkeypatch.setenv("WORD", "a@b/c#d")
    address = Address.parse("rtsp://me:${WORD}@gate:554/main?x=1", STREAMS, "source")
    assert (address.parts.password, address.name) == ("a%40b%2Fc%23d", "gate-main")
    assert "a%40b" not in repr(address)
    assert Address.parse("rtsp://gate/user=me_password=x", STREAMS, "source").name == "gate"


@pytest.mark.parametrize(
    "text",
    [
        "cameras: {a: {source: 'rtsp://me:s3cret/x@gate/'}}",
        "cameras: {a: {source: 'rtsp://me:s3cret@gate:port'}}",
        "cameras: {a: {source: 'ftp://me:s3cret@gate'}}",
        "cameras: {a: {source: 'rtsp:/me:s3cret@gate'}}",
        "cameras: {a: {source: 'rtsp://me:s3cret@gate/${UNSET}'}}",
        "cameras: {a: rtsp://me:s3cret@gate}",
        "cameras: {a: {rtsp://me:s3cret@gate}}",
        "cameras:\n  a: {source: [rtsp://me:s3cret@gate",
    ],
)
def test_no_message_about_a_slip_shows_the_password(text, tmp_path):
    (path := tmp_path / "cameras.yaml").write_text(text)
    with pytest.raises(DronesiftError, match="cameras") as raised:
        cameras_of([str(path)], None, None)
    assert "s3cret" not in str(raised.value)


def test_cameras_from_a_file_and_from_the_command_line(tmp_path):
    text = (
        "cameras:\n  roof: {source: 'rtsp://a/b', model: m, ignore: [[[0, 0], [9, 0], [0, 9]]]}\n"
    )
    (path := tmp_path / "cameras.yml").write_text(text)
    roof, first, second = cameras_of([str(path), "http://a/1", "http://a:81/1"], None, 0.3)
    assert (roof.name, roof.model, roof.min_score, len(roof.masks)) == (
        "roof",
        tmp_path / "m",
        0.3,
        1,
    )
    assert (first.name, second.name) == ("a-1", "a-1 (2)")


def test_scan_and_watch_keep_to_their_own(tmp_path):
    scan(VIDEOS / "grey.mp4", tmp_path)
    with pytest.raises(DronesiftError, match="has the results of `scan`"):
        cli("watch", VIDEOS, "--out", tmp_path)
    with pytest.raises(DronesiftError, match="use `dronesift watch`") as raised:
        scan("rtsp://me:s3cret@gate/1", tmp_path)
    assert "s3cret" not in str(raised.value)


@pytest.mark.parametrize("kind", ["live", FROZEN, BLANK])
def test_a_frozen_or_blank_picture_is_noticed_through_an_encoder(kind, tmp_path):
    times = np.arange(130) / 10
    pictures = list(drawn.film(times, [None] * 130, (160, 120)))
    pictures = {"live": pictures, FROZEN: pictures[:1] * 130, BLANK: [p // 128 for p in pictures]}[
        kind
    ]
    write_video(tmp_path / "a.mp4", pictures, 10)
    check = PictureCheck()
    faults = [check.fault(frame, 0.1) for frame in Decoder(tmp_path / "a.mp4")]
    assert not any(faults[:40]) and (faults[-1] or ["live"])[0] == kind
    assert not check.fault(
        next(drawn.frames_of([0], [255 - next(drawn.film([0], [None], (160, 120)))])), 0.1
    )


def rates_by_second(late_s, seconds):
    pace, rates = Pace(), [0] * seconds
    for time_s in np.arange(25 * seconds) / 25:
        pace.update(time_s, late_s(time_s, pace.rate))
        rates[int(time_s)] += pace.wants(time_s)
    return rates


def test_lateness_lowers_the_rate_and_ease_soon_raises_it_again():
    rates = rates_by_second(lambda time_s, _: 1.0 * (5 <= time_s < 9), 20)
    assert rates[4] == rates[16] == 25 and 4 <= rates[9] <= 5


def test_a_machine_that_is_too_slow_tries_the_full_rate_less_and_less_often():
    rates = rates_by_second(lambda _, rate: 1.0 * (rate > 12), 300)
    assert min(rates[5:]) >= 12 and sum(rate > 13 for rate in rates[150:]) <= 6


def test_a_clock_that_is_set_back_does_not_turn_time_back():
    with av.open(str(VIDEOS / "clock_reset.ts")) as video:
        times = [packet.decoded_s for packet in Timeline().packets(video, live=False)]
    assert np.diff(times) == pytest.approx(1 / 30, abs=0.005)


def test_room_is_made_oldest_first_and_never_at_a_verdicts_cost(tmp_path):
    results, catalogue = Results(tmp_path), Catalogue(live=True)
    (tmp_path / "clips").mkdir()
    for name in "abcd":
        (tmp_path / (clip := f"clips/{name}.mp4")).write_bytes(bytes(1000))
        fields = {"label": "drone", "score": 1, "target_chance": 1, "path": [(0, 0, 0)], "size": 9}
        entry = Entry(
            id=name,
            legs=[Leg(name, "", 0, 0, 0)],
            take=name,
            video=clip,
            is_open=name == "d",
            **fields,
        )
        catalogue.add(Video(source=name, file=clip, clip=name, address=clip), entry)
    for limit, left in (3000, "abcd"), (2500, "acd"), (0, "ad"):
        make_room(results, catalogue, {"a"}, limit, time.time())
        assert "".join(sorted(path.stem for path in tmp_path.glob("clips/*"))) == left
    assert [bool(entry.video) for entry in catalogue.entries.values()] == [True, False, False, True]


@pytest.mark.parametrize("scope", ["camera", "folder", "file"])
def test_a_mask_that_is_drawn_on_a_live_clip_is_for_its_camera(scope, tmp_path):
    results, catalogue = Results(tmp_path), Catalogue(live=True)
    clip = {"file": "clips/a.mp4", "clip": "clips/a", "address": "clips/a.mp4"}
    results.state.mkdir()
    catalogue.append(results.catalogue, Video(source="a", camera="gate", size=(99, 99), **clip))
    Folder(tmp_path).add_mask("a", scope, ((0, 0), (9, 0), (9, 9)))
    (mask,) = drawn_masks(results)
    assert mask.covers("gate", "gate") and not mask.covers("yard", "yard")


@pytest.mark.parametrize(
    ("name", "container", "codec", "pixels"),
    [("live.m3u8", "hls", "libx264", "yuv420p"), ("live.mjpg", "mpjpeg", "mjpeg", "yuvj420p")],
)
def test_an_http_camera_gives_its_pictures_in_order(name, container, codec, pixels, tmp_path):
    with av.open(str(tmp_path / name), "w", container) as video:
        stream = video.add_stream(codec, 25, width=64, height=48, pix_fmt=pixels)
        for shade in range(20, 220, 4):
            picture = av.VideoFrame.from_ndarray(np.full((48, 64, 3), shade, np.uint8), "rgb24")
            video.mux(stream.encode(picture))
        video.mux(stream.encode())
    files, shades = partial(SimpleHTTPRequestHandler, directory=tmp_path), []
    with ThreadingHTTPServer(("127.0.0.1", 0), files) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = Address.parse(f"http://127.0.0.1:{server.server_port}/{name}", STREAMS, "source")
        packets = []
        with pytest.raises(CameraDown):  # a stream has no proper end
            packets += NetworkStream(address, threading.Event()).packets()
        server.shutdown()
    decoder = _decoder(packets[0].codec)
    for packet in [*(packet.for_ffmpeg() for packet in packets), None]:
        shades += [picture.to_ndarray(format="rgb24").mean() for picture in decoder.decode(packet)]
    assert shades == pytest.approx(list(range(20, 220, 4)), abs=3)
    assert (np.diff([packet.decoded_s for packet in packets]) > 0).all()
