"""`dronesift review` on very many events: how soon it opens, and how long a verdict takes.

The events are synthetic: copies of a scanned clip's, at random places in many files.
"""

import argparse
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
from playwright.sync_api import sync_playwright

from dronesift.archive import scan
from dronesift.archive.catalogue import Catalogue
from dronesift.archive.results import Results
from dronesift.common.files import write_text

QUIET = [
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
EVENTS_A_FILE = 20
# From the key to the server's word that it is on the disk.
TIMED_VERDICT = """async () => {
  const started = performance.now();
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "n", bubbles: true }));
  await sending;
  return [performance.now() - started, document.getElementById("said").textContent];
}"""


def multiply(results: Results, events: int) -> None:
    """Half of them have been judged."""
    scanned, rng = results.read_catalogue(), np.random.default_rng(0)
    entry, many = next(iter(scanned.entries.values())), Catalogue(scanned.classes)
    for number in range(events):
        source, shift = f"file{number // EVENTS_A_FILE}", rng.uniform(0, (3000, 1900, 1000))
        video = {"source": source, "file": f"{source}.mp4", "length_s": 3600, "size": (1920, 1080)}
        path, legs = (entry.path + shift).round(1).tolist(), [entry.legs[0]._replace(source=source)]
        changes = {"id": f"ev-{number}", "path": list(map(tuple, path)), "legs": legs}
        many.add(scanned.video_of(entry).model_copy(update=video), entry.model_copy(update=changes))
    write_text(results.catalogue, many.text())
    judged = "".join(f"ev-{number},bird\n" for number in range(0, events, 2))
    write_text(results.folder / "verdicts.csv", f"id,label\n{judged}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", type=Path, help="a video with a flight in it")
    parser.add_argument("--events", type=int, default=20_000)
    options = parser.parse_args()
    with TemporaryDirectory() as out, sync_playwright() as playwright:
        scan(options.clip, out)
        multiply(Results(Path(out)), options.events)
        tab = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=QUIET
        ).new_page()
        command = [str(Path(sys.executable).with_name("dronesift")), "review", out, "--port", "0"]
        started = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            assert server.stdout
            address, ready = server.stdout.readline().split()[2], time.perf_counter()
            try:
                tab.goto(address)
                tab.locator("#events img").first.evaluate("image => image.decode()")
                opened = time.perf_counter()
                tab.keyboard.press("j")
                times, said = zip(*(tab.evaluate(TIMED_VERDICT) for _ in range(30)), strict=True)
            finally:
                server.kill()
    assert all(text.startswith("Saved") for text in said), said
    print(
        f"{options.events} events: the server starts in {ready - started:.1f} s, and the page "
        f"opens in {opened - ready:.2f} s. A verdict takes {median(times):.0f} ms, and at most "
        f"{max(times):.0f}."
    )


if __name__ == "__main__":
    main()
