"""`dronesift scan` on a long file, and on very many: its memory, and how soon its report opens."""

import argparse
import re
import shutil
import subprocess
import time
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from mosaics import busy_tiles, drone_clips, quiet_tiles, repeat
from playwright.sync_api import sync_playwright
from scan_speed import SCAN, loop_of

from dronesift.video.reader import ClipReader
from dronesift.video.writer import write_video


def peak_megabytes(videos: Path, out: Path) -> float:
    """Of the main process, which is the only one for one file or one core. Linux only.

    Not from `getrusage`, where a child starts with its parent's peak.
    """
    run, kilobytes = subprocess.Popen([*SCAN, videos, "--out", out]), 0
    while run.poll() is None:
        if peak := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{run.pid}/status").read_text()):
            kilobytes = int(peak[1])
        time.sleep(0.1)
    if run.returncode:
        raise RuntimeError(f"the scan of {videos} failed")
    return kilobytes / 1000


def seconds_to_open(page: Path) -> float:
    quiet = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        tab, started = browser.new_page(), time.perf_counter()
        tab.goto(page.as_uri())
        tab.locator("#events img").first.evaluate("image => image.decode()")
        return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path, help="the visible Halmstad clips, with clips.csv")
    parser.add_argument("--minutes", type=float, nargs="*", default=[6, 60])
    parser.add_argument("--set", choices=["busy", "quiet"], default="busy")
    parser.add_argument("--files", type=int, default=5000)
    parser.add_argument("--out", type=Path, default=Path("halmstad/1080p"))
    options = parser.parse_args()
    labels = drone_clips(options.clips)
    tiles = (busy_tiles if options.set == "busy" else quiet_tiles)(labels)
    with TemporaryDirectory() as scratch:
        work = Path(scratch)
        for minutes in options.minutes:
            repeat(
                loop_of(options.set, options.clips, tiles, options.out), work / "long.mp4", minutes
            )
            peak = peak_megabytes(work / "long.mp4", work / f"{minutes}")
            print(f"{minutes:g} minutes of {options.set} 1080p: {peak:.0f} MB", flush=True)
        if not options.files:
            return
        frames = islice(ClipReader(options.clips / f"{next(iter(labels))}.mp4"), 12)
        write_video(
            work / "short.mp4", (f.rgb((96, 0, 128, 128)).transpose(1, 2, 0) for f in frames)
        )
        for number in range(options.files):
            (folder := work / f"many/{number}").mkdir(parents=True)
            shutil.copy(work / "short.mp4", folder)
        peak, page = peak_megabytes(work / "many", work / "found"), work / "found/report.html"
        print(
            f"{options.files} files: {peak:.0f} MB. The report is {page.stat().st_size / 1e6:.1f} "
            f"MB, and opens in {seconds_to_open(page):.2f} s."
        )


if __name__ == "__main__":
    main()
