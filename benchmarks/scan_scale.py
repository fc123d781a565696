"""`dronesift scan` on a long file, and on very many: memory, resuming, and opening its report."""

import filecmp
import os
import shutil
import subprocess
import time
from contextlib import suppress
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import psutil
from mosaics import drone_clips, repeat
from playwright.sync_api import sync_playwright
from scan_speed import SCAN, loops_of, set_options

from dronesift.archive.pieces import Piece, Pieces, missing_runs
from dronesift.video.reader import ClipReader
from dronesift.video.writer import write_video


def megabytes(videos: Path, out: Path) -> list[float]:
    """Of the scan and its workers together, each second. What they share counts once."""
    run, samples = psutil.Popen([*SCAN, videos, "--out", out]), []
    while run.poll() is None:
        with suppress(psutil.Error):
            family = [run, *run.children()]
            samples.append(sum(process.memory_full_info().pss for process in family) / 1e6)
        time.sleep(1)
    if run.returncode:
        raise RuntimeError(f"the scan of {videos} failed")
    return samples


def kill_and_resume(video: Path, frames: int, fps: float, work: Path) -> None:
    """Compare one worker with two, and with two that are killed and resumed."""
    one_worker = os.environ | {"DRONESIFT_WORKERS": "1", "OMP_NUM_THREADS": "2"}
    subprocess.run([*SCAN, video, "--out", work / "whole"], env=one_worker, check=True)
    subprocess.run([*SCAN, video, "--out", work / "shared"], check=True)
    alike = filecmp.cmp(work / "whole/events.csv", work / "shared/events.csv", shallow=False)
    print(f"Two workers give {'the same events as' if alike else 'OTHER events than'} one.")

    def kept() -> list[Piece]:
        return [
            piece
            for folder in work.glob("killed/.scan/pieces/*")
            for piece in Pieces(folder).read([])
        ]

    with subprocess.Popen([*SCAN, video, "--out", work / "killed"]) as run:
        while sum(piece.outcome.frames for piece in kept()) < 0.9 * frames and run.poll() is None:
            time.sleep(0.5)
        run.kill()
    pieces = kept()
    runs = [run for run in missing_runs(pieces) if run.start and run.warm_up]
    longest_s = max(piece.outcome.frames for piece in pieces) / fps
    warm_up_s = sum(
        run.start.time_s - run.warm_up.time_s for run in runs if run.start and run.warm_up
    )
    print(f"After a kill at 90%, at most {len(runs) * longest_s + warm_up_s:.0f} s are repeated.")
    subprocess.run([*SCAN, video, "--out", work / "killed"], check=True)
    whole, resumed = (pd.read_csv(work / name / "events.csv") for name in ("whole", "killed"))
    pairs = whole.merge(resumed, on="label")
    same = (abs(pairs["start_s_x"] - pairs["start_s_y"]) < 1) & (
        abs(pairs["end_s_x"] - pairs["end_s_y"]) < 1
    )
    for name, events in ("One worker", whole), ("Resumed", resumed), ("In both", pairs[same]):
        print(f"{name}: {events['label'].value_counts().to_dict()}")


def seconds_to_open(page: Path) -> float:
    quiet = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        tab, started = browser.new_page(), time.perf_counter()
        tab.goto(page.as_uri())
        tab.locator("#events img").first.evaluate("image => image.decode()")
        return time.perf_counter() - started


def main() -> None:
    parser = set_options(__doc__)
    parser.add_argument("--set", choices=["street", "busy", "quiet"], default="busy")
    parser.add_argument("--minutes", type=float, default=60, help="for memory; 0 leaves it out")
    parser.add_argument("--killed-minutes", type=float, default=20)
    parser.add_argument("--files", type=int, default=5000)
    options = parser.parse_args()
    labels, loop = (
        drone_clips(options.clips),
        loops_of(options.clips, options.ground, options.out)[options.set],
    )
    with TemporaryDirectory() as scratch:
        work = Path(scratch)
        if options.minutes:
            repeat(loop, work / "long.mp4", options.minutes)
            quarters = np.array_split(megabytes(work / "long.mp4", work / "long"), 4)
            print("Peak MB in each quarter:", [round(max(each)) for each in quarters], flush=True)
        if minutes := options.killed_minutes:
            frames = repeat(loop, work / "long.mp4", minutes)
            kill_and_resume(work / "long.mp4", frames, frames / minutes / 60, work)
        if not options.files:
            return
        first = islice(ClipReader(options.clips / f"{next(iter(labels))}.mp4"), 12)
        write_video(
            work / "short.mp4", (f.rgb((96, 0, 128, 128)).transpose(1, 2, 0) for f in first)
        )
        for number in range(options.files):
            (folder := work / f"many/{number}").mkdir(parents=True)
            shutil.copy(work / "short.mp4", folder)
        peak, page = max(megabytes(work / "many", work / "found")), work / "found/report.html"
        print(
            f"{options.files} files: {peak:.0f} MB. The report is {page.stat().st_size / 1e6:.1f} "
            f"MB, and opens in {seconds_to_open(page):.2f} s."
        )


if __name__ == "__main__":
    main()
