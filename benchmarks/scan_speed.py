"""`dronesift scan` on 1080p, against decoding alone and against YOLO26n, in one run.

Times are of whole processes. YOLO26n's is of its network alone, which is in its favour.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from mosaics import (
    LOOP,
    Tile,
    busy_tiles,
    drone_clips,
    place,
    quiet_tiles,
    repeat,
    street_skies,
    write_loop,
    write_street,
)
from yolo26 import OFFLINE, peer_python

from dronesift.archive import scan
from dronesift.common.parallel import worker_count
from dronesift.evaluation.detection import Scorer
from dronesift.report.summary import Table

SCAN: list[str | Path] = [Path(sys.executable).with_name("dronesift"), "scan"]
DECODE = """
import sys, av
with av.open(sys.argv[1]) as video:
    video.streams.video[0].thread_type = "AUTO"
    video.streams.video[0].thread_count = int(sys.argv[2])
    for frame in video.decode(video=0):
        pass
"""


def seconds(*commands: Sequence[str | Path]) -> float:
    """To run them all at once."""
    started = time.perf_counter()
    runs = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for command in commands]
    if any([run.wait() for run in runs]):  # noqa: C419 (wait for them all)
        sys.exit(f"{commands[0]} failed")
    return time.perf_counter() - started


def loops_of(clips: Path, ground: Path | None, out: Path) -> dict[str, Path]:
    """The street needs the `ground` clips of other cameras."""
    labels = drone_clips(clips)
    sets = {"busy": busy_tiles(labels), "quiet": quiet_tiles(labels)}
    loops = {name: out / f"{name}.mp4" for name in ["street"] * bool(ground) + list(sets)}
    for name, path in loops.items():
        if not path.exists() and name in sets:
            write_loop(path, clips, sets[name])
        elif not path.exists() and ground:
            write_street(path, ground, clips, street_skies(labels))
    return loops


def set_options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("clips", type=Path, help="the visible Halmstad clips, with clips.csv")
    parser.add_argument("--ground", type=Path, help="the other cameras' no_drone/, for the street")
    parser.add_argument("--out", type=Path, default=Path("halmstad/1080p"))
    return parser


def rates(loop: Path, files: int, minutes: float, work: Path) -> tuple[float, float]:
    """Frames a second: of a scan, which leaves its results in `work`, and of decoding alone."""
    videos = [work / f"videos/{number}.mp4" for number in range(files)]
    frames = sum(repeat(loop, video, minutes / files) for video in videos)
    threads = "1" if files > 1 else "0"  # 0 lets FFmpeg choose
    decoding = seconds(*([sys.executable, "-c", DECODE, str(video), threads] for video in videos))
    return frames / seconds([*SCAN, work / "videos", "--out", work]), frames / decoding


def found_share(found: pd.DataFrame, labels: pd.DataFrame) -> str:
    matches = Scorer(found, labels).loose["drone"]
    recall = matches.correct.sum() / len(matches.truth_clips)
    return f"recall {recall:.3f}, precision {matches.correct.mean():.3f}"


def compare_with_separate_clips(
    clips: Path, tiles: list[Tile], labels: dict[str, pd.DataFrame], work: Path
) -> None:
    found = pd.read_parquet(work / "detections.parquet")
    frames = range(found["frame"].max() + 1)
    played = pd.DataFrame({"frame": [LOOP[n % len(LOOP)] for n in frames], "shown": frames})
    own = [labels[tile.clip].assign(clip=tile.clip) for tile in tiles]
    tiled = pd.concat(
        rows.assign(x=rows["x"] + place(tiles, n)[0], y=rows["y"] + place(tiles, n)[1])
        for n, rows in enumerate(own)
    ).merge(played)
    print("Drones when tiled:", found_share(found, tiled.assign(frame=tiled["shown"], clip="0")))
    scan([clips / f"{tile.clip}.mp4" for tile in tiles], work / "separate")
    separate = pd.read_parquet(work / "separate/detections.parquet")
    print("On the separate clips:", found_share(separate, pd.concat(own, ignore_index=True)))


def main() -> None:
    parser = set_options(__doc__)
    parser.add_argument("--minutes", type=float, default=4, help="of each set, in all its files")
    parser.add_argument("--venv", type=Path, default=Path("halmstad/peer-venv"))
    options = parser.parse_args()
    labels, loops = drone_clips(options.clips), loops_of(options.clips, options.ground, options.out)

    with TemporaryDirectory() as scratch:
        worker = [peer_python(options.venv), Path(__file__).with_name("yolo26_speed.py")]
        offline = os.environ | OFFLINE | {"YOLO_CONFIG_DIR": scratch}
        said = subprocess.check_output(worker, cwd=scratch, env=offline, text=True)
        print("YOLO26n, FPS:", yolo := json.loads(said.splitlines()[-1]))
        rates(loops["busy"], 1, 1 / 3, Path(scratch, "warm-up"))  # kernels compile on first use
        rows = {}
        for name, loop in loops.items():
            for files in sorted({1, worker_count()}):
                ours, decoding = rates(
                    loop, files, options.minutes, Path(scratch, f"{name}{files}")
                )
                ratios = f"{ours / decoding:.2f}", f"{ours / max(yolo.values()):.0f}"
                rows[f"{name} x {files}"] = [f"{ours:.0f}", f"{decoding:.0f}", *ratios]
        headings = ["Scan FPS", "Decoding FPS", "Of decoding", "Times YOLO26n"]
        print(Table("Set x files", headings, rows).markdown())
        compare_with_separate_clips(
            options.clips, busy_tiles(labels), labels, Path(scratch, "busy1")
        )


if __name__ == "__main__":
    main()
