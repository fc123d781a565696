"""`dronesift watch`, against a real RTSP server and a real MQTT broker."""

import base64
import getpass
import json
import resource
import signal
import threading
import time
from contextlib import ExitStack
from datetime import datetime
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import av
import cv2
import drawn
import numpy as np
import pandas as pd
import psutil
import pytest
from browser import tabs
from helpers import cli
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from playwright.sync_api import expect
from servers import (
    PASSWORD,
    Camera,
    Hook,
    Watch,
    certificate,
    eventually,
    free_port,
    mqtt_broker,
    rtsp_server,
)
from sites import reviewing

from dronesift.archive import scan

pytestmark = pytest.mark.slow
FPS = 15


def encoded(path, seconds, flights=(), size=(320, 240), container="mp4"):
    """A flight is a shape, when it starts and ends, and its height."""

    def fly(picture, time_s):
        for shape, start_s, end_s, y in flights:
            if start_s <= time_s < end_s:
                drawn.draw(picture, shape, (150 - 110 * np.cos(time_s - start_s), y), time_s)

    times = np.arange(FPS * seconds) / FPS
    with av.open(str(path), "w", container) as video:
        options = {"g": str(FPS), "bf": "0", "crf": "18", "preset": "veryfast"}
        stream = video.add_stream("libx264", FPS, options, width=size[0], height=size[1])
        for picture in drawn.film(times, [None] * len(times), size, extra=fly):
            video.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        video.mux(stream.encode())
    return path


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    drone = drawn.quadcopter
    return {
        "idle": encoded(folder / "idle.mp4", 1),
        "both": encoded(folder / "both.mp4", 5, [(drone, 1, 3.5, 50), (drawn.bird, 1.5, 4, 120)]),
        "long": encoded(folder / "long.mp4", 25, [(drone, 0, 25, 50)]),
        "wide": encoded(folder / "wide.mp4", 4, [(drone, 1, 4, 50)], (480, 270)),
    }


class Site:
    def __init__(self, folder, videos, cleanup):
        self.out, self.videos, self.cleanup = folder / "out", videos, cleanup
        self.server = rtsp_server(folder)
        cleanup.callback(self.server.kill)
        self.address = f"rtsp://guard:${{CAMERA_PASSWORD}}@127.0.0.1:{self.server.port}/roof"

    def camera(self, idle="idle"):
        self.cleanup.callback((camera := Camera(self.server.port, self.videos[idle])).stop)
        return camera

    def watch(self, *options, password=PASSWORD):
        watch = Watch(self.address, "--out", self.out, *options, CAMERA_PASSWORD=password)
        self.cleanup.callback(watch.stop, "kill")
        return watch

    def hook(self):
        self.cleanup.callback((hook := Hook()).shutdown)
        return hook

    def watching(self):
        state = self.out / ".scan/watch.json"
        eventually(lambda: state.exists() and json.loads(state.read_bytes())["watched_s"])

    def summary(self):
        return json.loads((self.out / "summary.json").read_bytes())

    def assert_keeps_secret(self, watch):
        texts = [path.read_bytes() for path in self.out.rglob("*") if path.is_file()]
        assert not any(
            b"s3cret" in text for text in [*texts, str([watch.messages, watch.log]).encode()]
        )


@pytest.fixture
def site(tmp_path, videos):
    with ExitStack() as cleanup:
        yield Site(tmp_path, videos, cleanup)


def states(messages):
    """Once each, as a receiver would count them."""
    return list({message["message"]: message["state"] for message in messages}.values())


def test_a_clip_played_live_gives_its_scans_events_and_all_that_follows_works(site, tmp_path):
    camera, hook = site.camera(), site.hook()
    watch = site.watch("--webhook", hook.url)
    site.watching()
    with tabs() as open_one, reviewing(site.out) as address:
        page = open_one(address)
        camera.next.append(site.videos["both"])
        start, end = watch.said("start"), watch.said("end")
        expect(page.locator("#events figure b")).to_have_text(["drone", "bird"], timeout=60_000)
        page.locator("#events .views").first.click()
        expect(page.locator("video")).to_have_js_property("videoWidth", 320, timeout=60_000)
        page.keyboard.press("d")
        expect(page.locator("#said")).to_have_text("Saved as drone.", timeout=60_000)
    assert watch.stop() == 0 and states(watch.messages) == states(hook.messages) == ["start", "end"]

    live, scanned = (
        pd.read_csv(site.out / "events.csv"),
        scan(site.videos["both"], tmp_path / "scan").events,
    )
    assert list(live) == list(scanned) and set(live) <= set(start) and start["id"] == end["id"]
    live = live.sort_values("start_time", ignore_index=True)
    assert live["label"].tolist() == scanned["label"].tolist() == ["drone", "bird"]
    assert live["duration_s"].tolist() == pytest.approx(scanned["duration_s"].tolist(), abs=0.3)
    began = [
        datetime.fromisoformat(time).timestamp() - camera.began[site.videos["both"]]
        for time in live["start_time"]
    ]
    assert began == pytest.approx(scanned["start_s"].tolist(), abs=1)
    assert (start["camera"], start["y"] + start["h"] / 2) == (
        "127.0.0.1-roof",
        pytest.approx(50, abs=5),
    )
    assert cv2.imdecode(
        np.frombuffer(base64.b64decode(hook.messages[0]["jpeg"]), np.uint8), 1
    ).shape == (240, 560, 3)

    def packets(path):
        with av.open(str(path)) as video:
            return [bytes(packet)[-20:] for packet in video.demux() if packet.size]

    assert end["start_s"] >= 1 and set(packets(site.videos["both"])[:60]) <= set(
        packets(site.out / end["file"])
    )
    assert "1 drone" in cli("learn", site.out, "--out", tmp_path / "model").stdout
    cli("dataset", site.out, "--out", tmp_path / "data")
    assert len(pd.read_csv(next(tmp_path.glob("data/*/*.csv"))).query("ignore == 0")) > 8
    site.assert_keeps_secret(watch)


def test_a_camera_that_dies_changes_size_and_stalls(site):
    camera, watch = site.camera("long"), site.watch()
    watch.said("start")
    camera.stop()
    watch.said("camera_down")
    assert states(watch.messages) == ["start", "end", "camera_down"]
    camera = site.camera("wide")
    assert watch.said("camera_up")["end_time"] > watch.said("camera_down")["start_time"]
    watch.said("start", 2)
    camera.stalled = True
    assert watch.said("camera_down", 2)["why"] == "it sends nothing"
    camera.stop()
    site.camera()
    watch.said("camera_up", 2)
    assert watch.stop() == 0 and states(watch.messages).count("start") == states(
        watch.messages
    ).count("end")
    summary = site.summary()
    assert (
        summary["hours_lost"] > 5 / 3600
        and "not watched" in summary["verdict"]
        and not summary["complete"]
    )


def test_a_wrong_password_is_a_camera_down_that_does_not_show_it(site):
    site.camera()
    watch = site.watch("--webhook", "http://me:s3cret@127.0.0.1:9/s3cret", password="s3cret/wrong")
    assert "401" in watch.said("camera_down")["why"]
    eventually(lambda: "webhook" in str(watch.log))
    watch.stop()
    assert site.summary()["verdict"].startswith("DOWN")
    site.assert_keeps_secret(watch)


def test_alerts_wait_for_their_receivers_through_a_kill(site, tmp_path):
    site.camera("long")
    hook, broker, heard = site.hook(), mqtt_broker(tmp_path), []
    site.cleanup.callback(broker.kill)
    options = "--webhook", hook.url, "--mqtt", f"mqtt://127.0.0.1:{broker.port}/site"
    first, hook.status = site.watch(*options), 500
    broker.kill()
    alarm = first.said("start")
    site.watching()
    eventually(lambda: hook.refused)
    workers = psutil.Process(first.process.pid).children()
    first.stop("kill")
    assert all(
        worker.status() == psutil.STATUS_ZOMBIE for worker in psutil.wait_procs(workers, 10)[1]
    )

    second = site.watch(*options)
    assert second.said("end")["id"] == alarm["id"]
    assert second.said("camera_down")["why"] == "watch was not running"
    second.said("camera_up")
    second.process.send_signal(signal.SIGSTOP)  # until somebody listens to the broker
    broker.start()
    client = Client(CallbackAPIVersion.VERSION2)
    client.on_message = lambda _, __, message: heard.append((message.topic, message.payload))
    client.on_subscribe = lambda *_: second.process.send_signal(signal.SIGCONT)
    client.connect("127.0.0.1", broker.port)
    client.subscribe("site/#", 1)
    client.loop_start()
    hook.status, expected = 200, ["start", "end", "camera_down", "camera_up"]
    eventually(lambda: states(hook.messages)[:4] == expected, lambda: hook.messages)
    eventually(
        lambda: (
            states(json.loads(text) for topic, text in list(heard) if topic == "site/events")[:4]
            == expected
        )
    )
    second.stop("kill")
    eventually(
        lambda: (
            [text for topic, text in heard if topic == "site/available"][-2:]
            == [b"online", b"offline"]
        )
    )
    client.loop_stop()


def test_over_tls_alerts_go_only_to_receivers_that_are_trusted(videos, tmp_path):
    pem, port, heard = certificate(tmp_path), free_port(), []
    with ExitStack() as cleanup:
        secure = f"rtspEncryption: optional\nrtspsAddress: 127.0.0.1:{port}\n"
        server = rtsp_server(tmp_path, f"{secure}rtspServerKey: {pem}\nrtspServerCert: {pem}\n")
        cleanup.callback(server.kill)
        cleanup.callback(Camera(server.port, videos["long"]).stop)
        broker = mqtt_broker(tmp_path, f"certfile {pem}\nkeyfile {pem}\nuser {getpass.getuser()}\n")
        cleanup.callback(broker.kill)
        cleanup.callback((hook := Hook(pem)).shutdown)
        client = Client(CallbackAPIVersion.VERSION2)
        client.tls_set(str(pem))
        client.on_message = lambda _, __, message: heard.append(json.loads(message.payload))
        client.connect("127.0.0.1", broker.port)
        client.subscribe("dronesift/events", 1)
        client.loop_start()
        cleanup.callback(client.loop_stop)
        command = f"rtsps://guard:${{PASSWORD}}@127.0.0.1:{port}/roof", "--out", tmp_path / "out"
        command += "--webhook", hook.url, "--mqtt", f"mqtts://127.0.0.1:{broker.port}"

        cleanup.callback((wary := Watch(*command, PASSWORD=PASSWORD)).stop, "kill")
        alarm = wary.said("start")
        eventually(lambda: str(wary.log).count("certificate") == 2, lambda: wary.log)
        wary.stop()
        assert not hook.messages and not heard

        trusting = Watch(*command, PASSWORD=PASSWORD, SSL_CERT_FILE=pem)
        cleanup.callback(trusting.stop, "kill")
        eventually(lambda: hook.messages and heard, lambda: trusting.log)
        assert hook.messages[0]["id"] == heard[0]["id"] == alarm["id"]


def test_a_full_disk_and_a_slow_receiver_stop_no_alarm(site):
    camera, hook = site.camera(), site.hook()
    watch, hook.delay_s = site.watch("--webhook", hook.url), 8
    site.watching()
    family = [parent := psutil.Process(watch.process.pid), *parent.children()]

    def room(size):  # past which every write to a file fails
        for process in family:
            process.rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    room(0)
    camera.next.append(site.videos["both"])
    alarm = watch.said("end")
    assert len(hook.messages) < 2 and "could not be written" in str(watch.log)
    room(resource.RLIM_INFINITY)
    hook.delay_s = 0
    eventually(lambda: states(hook.messages) == ["start", "end"])
    assert watch.stop() == 0 and alarm["id"] in (site.out / "events.csv").read_text()
    assert "could not be written" in str(site.summary()["notes"])


def test_sigterm_and_a_dead_worker_end_open_alarms(site):
    site.camera("long")
    watch = site.watch()
    watch.said("start")
    max(psutil.Process(watch.process.pid).children(), key=lambda p: p.memory_info().rss).kill()
    assert watch.said("camera_down")["why"] == "its worker died"
    last = watch.said("start", 2)
    assert watch.stop() == 0
    assert (watch.messages[-1]["state"], watch.messages[-1]["id"]) == ("end", last["id"])


def test_a_recorders_folder_is_followed_as_it_grows(tmp_path, videos):
    content = encoded(
        tmp_path / "all.ts", 8, [(drawn.quadcopter, 1, 7, 50)], container="mpegts"
    ).read_bytes()
    (folder := tmp_path / "gate").mkdir()
    (folder / "old.mp4").write_bytes(videos["both"].read_bytes())
    time.sleep(0.05)
    with (folder / "new.ts").open("wb", buffering=0) as file:
        file.write(content[: len(content) // 2])
        watch = Watch(folder, "--out", folder / "out")
        try:
            assert watch.said("start")["camera"] == "gate"
            file.write(content[len(content) // 2 :])
            (folder / "next.mp4").write_bytes(videos["both"].read_bytes())
            assert watch.said("end")["duration_s"] == pytest.approx(6, abs=0.4)
            watch.said("start", 2)
        finally:
            watch.stop()
    assert states(watch.messages) == ["start", "end"] * 2, "".join(watch.log)


def test_an_http_stream_that_comes_all_at_once_loses_nothing(tmp_path):
    encoded(tmp_path / "a.ts", 40, [(drawn.quadcopter, 35, 38, 50)], container="mpegts")
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        watch = Watch(
            f"http://127.0.0.1:{server.server_port}/a.ts", "--out", tmp_path / "out", no_proxy="*"
        )
        try:
            watch.said("camera_down")
        finally:
            watch.stop()
            server.shutdown()
    assert states(watch.messages)[:3] == ["start", "end", "camera_down"] and not watch.log
