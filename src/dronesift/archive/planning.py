"""Share out what is left of a scan, and tell how far it has got."""

import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress

from dronesift.archive.one_file import Job
from dronesift.archive.pieces import Run, divided, is_long, missing_runs
from dronesift.archive.recordings import Recording
from dronesift.archive.results import Results
from dronesift.common.parallel import cluster_address, map_clips, worker_count
from dronesift.video.keyframes import keyframes_of

CLUSTER_WORKERS = 256  # that a cluster is taken to have


def plan(recordings: Sequence[Recording], results: Results, cluster: str | None) -> list[Job]:
    """A file's runs become jobs of their own if it is more than one worker's share of the work."""
    runs = {}
    for recording in recordings:
        if not results.outcome(recording).frames:
            results.forget(recording)
            runs[recording] = list(
                missing_runs(results.pieces(recording).read(recording.mask_names))
            )
    on_cluster = cluster_address(cluster)
    share = sum(r.bytes for r in runs) / (CLUSTER_WORKERS if on_cluster else worker_count())
    large = [
        recording
        for recording in runs
        if runs[recording]
        and round(recording.bytes / (share or 1)) > len(runs[recording])
        and is_long(recording.path, recording.stream)
    ]
    paths = [recording.path for recording in large]
    indexes = (
        map_clips(keyframes_of, paths, "index", cluster) if on_cluster else map(keyframes_of, paths)
    )
    keyframes_by_file = dict(zip(large, indexes, strict=True))
    for recording, keyframes in keyframes_by_file.items():
        runs[recording] = [part for run in runs[recording] for part in divided(run, keyframes)]
    jobs = [Job(r, run, unbroken=r in keyframes_by_file) for r in runs for run in runs[r]]
    return jobs + [Job(recording, None) for recording in recordings if not runs.get(recording)]


def plan_again(recording: Recording, results: Results) -> Job:
    """For one that was divided: put it together, or if that failed, search it in one pass."""
    store = results.pieces(recording)
    if not list(missing_runs(store.read(recording.mask_names))):
        return Job(recording, None)
    shutil.rmtree(store.folder, ignore_errors=True)
    return Job(recording, Run(), unbroken=True)


def share_done(jobs: Sequence[Job], results: Results) -> Callable[[], float]:
    """By bytes, which are known for every file without opening it."""
    waiting = {job.recording.key: job.recording for job in jobs if job.run}
    total = sum(recording.bytes for recording in waiting.values())

    def measure() -> float:
        for key in results.finished_keys():
            waiting.pop(key, None)
        left = sum(recording.bytes for recording in waiting.values())
        with suppress(OSError):  # pieces go as their recording is finished
            for recording in filter(None, map(waiting.get, results.started_keys())):
                pieces = results.pieces(recording).read(recording.mask_names)
                left -= min(sum(piece.bytes_read for piece in pieces), recording.bytes)
        return 1 - left / total if total else 0

    return measure
