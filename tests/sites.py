"""Small drawn archives, and results folders of them."""

import shutil
import subprocess
from contextlib import contextmanager

import drawn
import numpy as np
import pandas as pd
from projects import environment

from dronesift.video.writer import write_video

SIZE = 320, 240


def write_flight(path, shape=drawn.quadcopter, seconds=2, y=60, span=18, seed=0, size=SIZE):
    times = np.arange(30 * seconds) / 30
    places = [np.array([40 + 100 * t, y + 8 * np.sin(3 * t + seed)]) for t in times]
    write_video(path, drawn.film(times, places, size, shape=shape, span=span, seed=seed))
    return path


def judge(folder, labels):
    """As a person would type it. `labels` has one for each part of a file's name."""
    events = pd.read_csv(folder / "events.csv")
    rows = [
        f"{event.id},{label}"
        for event in events.itertuples()
        for part, label in labels.items()
        if part in event.file
    ]
    (folder / "verdicts.csv").write_text("\n".join(["id,label", *rows, ""]))


@contextmanager
def reviewing(folder, port=0):
    """Yields the page's address. The server is killed, not stopped."""
    command = [shutil.which("dronesift", path=environment()["PATH"]), "review", folder]
    server = subprocess.Popen([*command, "--port", str(port)], stdout=subprocess.PIPE, text=True)
    try:
        yield server.stdout.readline().split()[2]
    finally:
        server.kill()
        server.communicate()
