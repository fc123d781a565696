"""An RTSP or HTTP camera. A thread takes its packets as they come, so that lateness shows."""

import queue
import threading
import time
from collections.abc import Generator

import av

from dronesift.live.addresses import Address
from dronesift.live.packets import CameraDown, Packet, Timeline
from dronesift.video.containers import CONTAINERS, RAW_STREAMS

OPEN_S, STALL_S = 10.0, 5.0
CATCH_UP = 0.95  # under 1, or a camera with a fast clock would hide a growing delay
MAX_WAITING = 1000  # packets. A server that sends faster than it plays is held back by this
OPTIONS = {
    "rtsp_transport": "tcp",
    "allowed_media_types": "video",
    "analyzeduration": "500000",  # microseconds
    # Not `file`: a camera's playlist has no business on this machine.
    "protocol_whitelist": "rtsp,rtsps,rtp,tcp,tls,http,https,crypto",
    "format_whitelist": ",".join([CONTAINERS, *RAW_STREAMS, "rtsp", "hls"]),
}


class NetworkStream:
    def __init__(self, address: Address, stop: threading.Event) -> None:
        self.address, self._stop = address, stop
        self.late_s = 0.0  # of the latest packet

    def packets(self) -> Generator[Packet, None, None]:
        """Of one connection. It ends with `CameraDown`, unless it is stopped."""
        waiting: queue.Queue[Packet | CameraDown] = queue.Queue(MAX_WAITING)
        over, due_s, last_s = threading.Event(), 0.0, 0.0
        threading.Thread(target=self._receive, args=(waiting, over), daemon=True).start()
        try:
            while not self._stop.is_set():
                try:
                    packet = waiting.get(timeout=0.2)
                except queue.Empty:
                    continue
                if isinstance(packet, CameraDown):
                    raise packet
                # Packets that come in a burst, as HLS sends them, are not all due at once.
                due_s = max(packet.wall_s, due_s + CATCH_UP * (packet.decoded_s - last_s))
                self.late_s, last_s = max(time.time() - due_s, 0), packet.decoded_s
                yield packet
        finally:
            over.set()
            while not waiting.empty():  # so that the thread is not left waiting for room
                waiting.get()

    def _receive(self, waiting: "queue.Queue[Packet | CameraDown]", over: threading.Event) -> None:
        why, last_s, limit_s = "it closed the stream", time.monotonic(), 2 * OPEN_S
        try:
            with av.open(
                self.address.url,
                options=OPTIONS,
                timeout=(OPEN_S, STALL_S),
                metadata_errors="replace",
            ) as container:
                for packet in Timeline().packets(container, live=True):
                    # Giving up on a stalled stream lets go of one last packet.
                    if over.is_set() or time.monotonic() - last_s >= limit_s:
                        break
                    waiting.put(packet._replace(wall_s=time.time()))
                    last_s, limit_s = time.monotonic(), STALL_S
        except CameraDown as down:
            why = str(down)
        except Exception as error:  # its full text has the address
            why = getattr(error, "strerror", None) or type(error).__name__
        waiting.put(CameraDown("it sends nothing" if time.monotonic() - last_s >= STALL_S else why))
