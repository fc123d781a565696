"""The one way that per-clip work is spread over cores, or over machines."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from importlib import import_module

from dronesift.common.cluster import Answer, Job, map_on_cluster
from dronesift.common.environment import environment
from dronesift.common.errors import DronesiftError
from dronesift.common.progress import progress

THREAD_VARIABLES = "OMP_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"


def worker_count() -> int:
    """Not a param, so that a cache made on a big machine is valid on a small one."""
    chosen = os.environ.get("DRONESIFT_WORKERS")
    if chosen is None:
        usable = getattr(os, "sched_getaffinity", None)
        return len(usable(0)) if usable else os.cpu_count() or 1
    if not chosen.isdecimal() or int(chosen) < 1:
        raise DronesiftError(f"DRONESIFT_WORKERS is {chosen!r}: set it to 1 or more, or unset it")
    return int(chosen)


def thread_count() -> int:
    """For work on one clip: all the cores, unless this is one of several workers."""
    return int(os.environ.get("OMP_NUM_THREADS") or worker_count())


def map_clips(
    work: Callable[[Job], Answer],
    jobs: Sequence[Job],
    what: str,
    cluster: str | None = None,
    gpu_share: float = 0,
) -> list[Answer]:
    """Run `work` on every job, and return the results in the jobs' order.

    A job may run twice, if its worker dies. `gpu_share` is how much of a GPU one would take.
    """
    workers = min(worker_count(), len(jobs))
    if jobs and (address := cluster or os.environ.get("DRONESIFT_CLUSTER")):
        results = map_on_cluster(work, jobs, address, gpu_share)
    else:
        if gpu_share and _has_gpu():
            workers = min(workers, round(1 / gpu_share))
        results = _map_on_cores(work, jobs, workers) if workers > 1 else map(work, jobs)
    return list(progress(results, what, len(jobs)))


def _has_gpu() -> bool:
    return bool(import_module("torch").cuda.is_available())


def _map_on_cores(
    work: Callable[[Job], Answer], jobs: Sequence[Job], workers: int
) -> Iterator[Answer]:
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker)
    # Each gets its share of the cores; more threads would only fight over them.
    threads = dict.fromkeys(THREAD_VARIABLES, str(worker_count() // workers))
    try:
        with environment(threads):  # workers start here, and read it as they import
            results = pool.map(work, jobs)
        yield from results
    except BrokenProcessPool as error:
        raise DronesiftError(
            "A worker was killed, perhaps for lack of memory. Lower DRONESIFT_WORKERS, and run "
            "this again to go on."
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """A killed stage must not leave workers that write into its outputs."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
