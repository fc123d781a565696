"""Time and peak memory of the data stages with ten times the clips, and a clip ten times as long.

Every figure is a ratio to the base case of the same run. The video is synthetic.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from dronesift.project.layout import init_project
from dronesift.simulation.sample import write_sample
from dronesift.simulation.settings import SampleSettings

STAGES = ("clips", "labels", "split", "selection", "frames", "flow")
MAX_TIME, MAX_MEMORY = 12, 1.5
SIZE = (320, 256)
COMPARISONS = {
    "ten times the clips": (SampleSettings(clips=4, frames=150, size=SIZE), {"clips": 40}),
    "ten times as long": (SampleSettings(clips=1, frames=600, size=SIZE), {"frames": 6000}),
}


def measure(settings: SampleSettings) -> dict[str, tuple[float, int]]:
    """Seconds and peak KB of each stage. One worker, so that one process holds all the memory."""
    figures = {}
    with TemporaryDirectory() as folder:
        write_sample(data := Path(folder, "footage"), settings)
        init_project(project := Path(folder, "project"), data, "cpu")
        for stage in STAGES:
            started = time.monotonic()
            environment = os.environ | {"DRONESIFT_WORKERS": "1"}
            process = subprocess.Popen(
                [sys.executable, f"stages/{stage}.py"],
                cwd=project,
                env=environment,
                stdout=subprocess.DEVNULL,
            )
            _, process.returncode, usage = os.wait4(process.pid, 0)
            if process.returncode:
                sys.exit(f"{stage} failed")
            figures[stage] = time.monotonic() - started, usage.ru_maxrss
    return figures


def main() -> None:
    within = True
    for name, (settings, tenfold) in COMPARISONS.items():
        base, grown = measure(settings), measure(settings.model_copy(update=tenfold))
        for stage in STAGES:
            seconds, memory = (
                after / before for after, before in zip(grown[stage], base[stage], strict=True)
            )
            print(f"{name}, {stage}: time x{seconds:.1f}, memory x{memory:.2f}", flush=True)
            within &= seconds <= MAX_TIME and memory <= MAX_MEMORY
    sys.exit(0 if within else f"over the targets: time x{MAX_TIME}, memory x{MAX_MEMORY}")


if __name__ == "__main__":
    main()
