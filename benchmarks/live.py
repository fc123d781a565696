"""`dronesift watch` on several 1080p street streams: how soon it alerts, its delay and its memory.

The streams are played in real time into MediaMTX, on loopback and on the same cores.
"""

import json
import sys
import time
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import psutil
from hard_scenes import first_seen_s, with_drones
from scan_speed import loops_of, set_options

sys.path.append(str(Path(__file__).parents[1] / "tests"))  # for the servers that they start
servers: Any = __import__("servers")


def main() -> None:
    parser = set_options(__doc__)
    parser.add_argument("--cameras", type=int, default=4)
    parser.add_argument("--minutes", type=float, default=60)
    options = parser.parse_args()
    street = loops_of(options.clips, options.ground, options.out)["street"]
    drones, flights = with_drones(street, options.out)
    with TemporaryDirectory() as scratch, ExitStack() as cleanup:
        out, server = Path(scratch, "out"), servers.rtsp_server(Path(scratch))
        cleanup.callback(server.kill)
        cameras = [servers.Camera(server.port, street, f"cam{n}") for n in range(options.cameras)]
        login = f"rtsp://guard:${{PASSWORD}}@127.0.0.1:{server.port}"
        sources = [f"{login}/cam{n}" for n in range(options.cameras)]
        watch = servers.Watch(
            *sources, "--out", out, PASSWORD=servers.PASSWORD, DRONESIFT_WORKERS=1
        )
        cleanup.callback(watch.stop)
        cameras[0].next.append(drones)  # after the first minute
        family, samples, started = psutil.Process(watch.process.pid), [], time.monotonic()
        while time.monotonic() - started < 60 * options.minutes:
            time.sleep(5)
            state = json.loads((out / ".scan/watch.json").read_bytes())
            memory = sum(p.memory_full_info().pss for p in [family, *family.children()]) / 1e6
            samples.append((max(state["late_s"].values(), default=0), memory))
        cores = sum(sum(p.cpu_times()[:2]) for p in [family, *family.children()]) / (
            time.monotonic() - started
        )
        watch.stop()
        summary = json.loads((out / "summary.json").read_bytes())

    def since_start(text: str) -> float:
        return datetime.fromisoformat(text).timestamp() - cameras[0].began[drones]

    told = [
        m for m in watch.messages if m["state"] in ("start", "end") and m["camera"].endswith("cam0")
    ]
    alerted = {m["id"]: since_start(m["time"]) for m in told if m["state"] == "start"}
    delays = []
    for flight in flights:
        seen = []
        for end in (m for m in told if m["state"] == "end"):
            shift = since_start(end["start_time"]) - end["start_s"]
            path = json.dumps(
                (np.array(json.loads(end["path"])) + np.array([shift, 0, 0])).tolist()
            )
            if not np.isnan(first_seen_s(pd.DataFrame([end | {"path": path}]), flight)):
                seen.append(alerted[end["id"]] - flight.start_s)
        delays += sorted(seen)[:1]
    print(f"Alerts for {len(delays)} of {len(flights)}, in a median {median(delays):.2f} s")
    for quarter in np.array_split(np.array(samples), 4):
        late_s, sizes = quarter.T
        print(f"Late: {np.median(late_s):.2f} s, at most {max(late_s):.2f}. {max(sizes):.0f} MB")
    print(
        f"{cores:.2f} cores. Not watched: {3600 * summary['hours_lost']:.0f} s.",
        *summary["notes"],
        sep="\n",
    )


if __name__ == "__main__":
    main()
