"""Real servers on loopback, and a camera that plays into one."""

import json
import os
import shutil
import socket
import ssl
import subprocess
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import av
import pytest
from helpers import CHECKOUT
from projects import environment

PASSWORD = "s3cret+w0rd"
PATIENCE_S = 90


def eventually(check, what=""):
    deadline = time.monotonic() + PATIENCE_S
    while not (answer := check()):
        assert time.monotonic() < deadline, what() if callable(what) else what
        time.sleep(0.05)
    return answer


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Server:
    def __init__(self, program, config, folder):
        places = [os.environ["PATH"], "/usr/sbin", str(CHECKOUT / ".venv/servers/bin")]
        if not (path := shutil.which(program, path=os.pathsep.join(places))):
            pytest.skip(f"needs {program} on the PATH")
        self.port, self._folder = free_port(), folder
        (folder / f"{program}.conf").write_text(config.replace("PORT", str(self.port)))
        self._command = [path, *["-c"] * (program == "mosquitto"), f"{program}.conf"]
        self.start()

    def start(self):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(self._command, cwd=self._folder, **quiet)
        eventually(self._answers, f"{self._command} did not start")

    def _answers(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True
        return False

    def kill(self):
        self.process.kill()
        self.process.wait()


def certificate(folder):
    """A self-signed one for loopback, with its key, in one file."""
    path = folder / "loopback.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext"
    options = "subjectAltName=IP:127.0.0.1", "-keyout", path, "-out", path
    subprocess.run([*command.split(), *options], check=True)
    return path


def rtsp_server(folder, more=""):
    off = "".join(f"{name}: no\n" for name in ("rtmp", "hls", "webrtc", "srt", "api", "metrics"))
    users = [
        {"user": "any", "permissions": [{"action": "publish"}]},
        {"user": "guard", "pass": PASSWORD, "permissions": [{"action": "read"}]},
    ]
    config = f"rtspAddress: 127.0.0.1:PORT\nrtspTransports: [tcp]\n{off}paths: {{all_others: }}\n"
    return Server("mediamtx", f"{config}{more}authInternalUsers: {json.dumps(users)}\n", folder)


def mqtt_broker(folder, more=""):
    return Server("mosquitto", f"listener PORT 127.0.0.1\nallow_anonymous true\n{more}", folder)


class Camera(threading.Thread):
    """It plays `idle` over and over in real time, and each video that is put in `next` once."""

    def __init__(self, port, idle, path="roof"):
        super().__init__(daemon=True)
        self.address, self.idle, self.next = f"rtsp://127.0.0.1:{port}/{path}", idle, []
        self.stalled, self.began, self._over = False, {}, threading.Event()
        self.start()

    def run(self):
        with (
            suppress(av.FFmpegError),
            av.open(self.address, "w", "rtsp", options={"rtsp_transport": "tcp"}) as out,
        ):
            stream, started, offset_s = None, time.time(), 0
            while not self._over.is_set():
                with av.open(str(path := self.next.pop(0) if self.next else self.idle)) as video:
                    stream = stream or out.add_stream_from_template(video.streams.video[0])
                    self.began[path] = started + offset_s
                    for packet in filter(lambda each: each.size, video.demux(video=0)):
                        shift = round(offset_s / packet.time_base)
                        packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                        if self._over.wait(
                            started + float(packet.dts * packet.time_base) - time.time()
                        ):
                            return
                        packet.stream = stream
                        if not self.stalled:
                            out.mux(packet)
                    offset_s += video.duration / av.time_base

    def stop(self):
        self._over.set()
        self.join()


class Hook(ThreadingHTTPServer):
    """A webhook, which keeps what it has accepted."""

    def __init__(self, certificate=None):
        self.status, self.delay_s, self.messages, self.refused = 200, 0, [], 0
        super().__init__(("127.0.0.1", 0), _Posts)
        self.url = f"http{'s' * bool(certificate)}://127.0.0.1:{self.server_port}/hook"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, daemon=True).start()


class _Posts(BaseHTTPRequestHandler):
    def do_POST(self):
        message, status = (
            json.loads(self.rfile.read(int(self.headers["Content-Length"]))),
            self.server.status,
        )
        time.sleep(self.server.delay_s)
        self.server.messages += [message] * (status == 200)
        self.server.refused += status != 200
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass


class Watch:
    """A running `dronesift watch`, and all that it has said."""

    def __init__(self, *arguments, **variables):
        self.messages, self.log = [], []
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = ["dronesift", "watch", *map(str, arguments)]
        self.process = subprocess.Popen(command, env=environment(**variables), **pipes)
        self._readers = [
            threading.Thread(
                target=lambda: [
                    self.messages.append(json.loads(line)) for line in self.process.stdout
                ]
            ),
            threading.Thread(
                target=lambda: [self.log.append(line) for line in self.process.stderr]
            ),
        ]
        for reader in self._readers:
            reader.start()

    def said(self, state, times=1):
        def nth():
            return [message for message in self.messages if message["state"] == state][
                times - 1 : times
            ]

        return eventually(nth, lambda: f"no {state} in {self.messages}: {''.join(self.log)}")[0]

    def stop(self, how="terminate"):
        getattr(self.process, how)()
        for reader in self._readers:
            reader.join(PATIENCE_S)
        return self.process.wait()
