"""`dronesift check` on a million boxes in each format, and on a small zip that expands to 1 GB.

Each run has 5 GB of address space. The peer is pandas, reading the CSV in the same run.
"""

import json
import os
import resource
import subprocess
import sys
import time
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from dronesift.video.writer import write_video

FRAMES, TRACKS = 1000, 1000
CAP_BYTES = 5 << 30


def places(track: int) -> Iterator[tuple[int, float, float]]:
    return ((frame, track % 40 * 7 + frame / 100, track // 40 * 9.5) for frame in range(FRAMES))


def csv() -> Iterator[str]:
    yield "frame,label,x,y,w,h,track\n"
    for track in range(TRACKS):
        yield from (f"{frame},drone,{x:.2f},{y},6,6,{track}\n" for frame, x, y in places(track))


def mot() -> Iterator[str]:
    for track in range(TRACKS):
        yield from (f"{n + 1},{track},{x:.2f},{y},6,6,1,-1,-1,-1\n" for n, x, y in places(track))


def coco() -> Iterator[str]:
    images = [{"id": frame, "file_name": f"frame_{frame:06}.png"} for frame in range(FRAMES)]
    yield f'{{"categories": [{{"id": 1, "name": "drone"}}], "images": {json.dumps(images)},'
    for track in range(TRACKS):
        for frame, x, y in places(track):
            ids = {"id": (number := track * FRAMES + frame), "image_id": frame, "category_id": 1}
            box = {"bbox": [round(x, 2), y, 6, 6], "area": 36, "iscrowd": 0}
            yield ("," if number else '"annotations": [') + json.dumps(ids | box)
    yield "]}"


def cvat() -> Iterator[str]:
    task = f"<start_frame>0</start_frame><stop_frame>{FRAMES - 1}</stop_frame>"
    yield f"<annotations><version>1.1</version><meta><task>{task}</task></meta>"
    for track in range(TRACKS):
        yield f'<track id="{track}" label="drone">'
        for frame, x, y in places(track):
            corners = f'xtl="{x:.2f}" ytl="{y}" xbr="{x + 6:.2f}" ybr="{y + 6}"'
            yield f'<box frame="{frame}" keyframe="1" outside="0" occluded="0" {corners}/>\n'
        yield "</track>"
    yield "</annotations>"


FORMATS: dict[str, Callable[[], Iterator[str]]] = {
    "yard.csv": csv,
    "yard.txt": mot,
    "yard.json": coco,
    "yard.xml": cvat,
}


def measure(name: str, arguments: list[str], folder: Path) -> float:
    def cap() -> None:
        resource.setrlimit(resource.RLIMIT_AS, (CAP_BYTES, CAP_BYTES))

    started = time.monotonic()
    with (log := folder.parent / "log").open("w") as out:
        command = [sys.executable, *arguments]
        process = subprocess.Popen(command, cwd=folder, stdout=out, stderr=out, preexec_fn=cap)
        _, process.returncode, usage = os.wait4(process.pid, 0)
    seconds, printed = time.monotonic() - started, log.read_text()
    said = [line for line in printed.splitlines() if "boxes read" in line or "problem" in line]
    print(f"{name}: {seconds:.1f} s, {usage.ru_maxrss >> 10} MB", *said, sep="\n  ", flush=True)
    if "Traceback" in printed:
        sys.exit(printed)
    return seconds


def main() -> None:
    with TemporaryDirectory() as scratch:
        (folder := Path(scratch, "footage")).mkdir()
        write_video(folder / "yard.mp4", [np.full((256, 320, 3), 150, np.uint8)] * FRAMES)
        check = [
            str(Path(sys.executable).with_name("dronesift")),
            "check",
            ".",
            "--sheet",
            "../sheet.jpg",
        ]
        for name, lines in FORMATS.items():
            with (folder / name).open("w") as file:
                file.writelines(lines())
            if lines is csv:
                peer = measure(
                    "pandas", ["-c", f"import pandas; pandas.read_csv({name!r})"], folder
                )
            print(f"  {measure(lines.__name__, check, folder) / peer:.0f} times pandas' time")
            (folder / name).unlink()
        with (
            zipfile.ZipFile(folder / "yard.zip", "w", zipfile.ZIP_DEFLATED) as archive,
            archive.open("yard.csv", "w") as member,
        ):
            member.write(next(csv()).encode())
            for _ in range(1000):
                member.write(b"0,drone,1,1,6,6,0\n" * 60_000)
        measure("zip", check, folder)


if __name__ == "__main__":
    main()
