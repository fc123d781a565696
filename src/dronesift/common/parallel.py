"""The one way that per-clip work is spread over cores, or over machines."""

import math
import multiprocessing
import os
import pickle
import signal
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing, suppress
from functools import lru_cache, partial
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from dronesift.common.cluster import Answer, Job, map_on_cluster
from dronesift.common.environment import environment
from dronesift.common.errors import DronesiftError
from dronesift.common.progress import polled_progress, progress

THREAD_VARIABLES = "OMP_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"


def worker_count() -> int:
    """Not a param, so that a cache made on a big machine is valid on a small one."""
    chosen = os.environ.get("DRONESIFT_WORKERS")
    if chosen is None:
        usable = getattr(os, "sched_getaffinity", None)
        return min([len(usable(0)) if usable else os.cpu_count() or 1, *cpu_quotas()])
    if not chosen.isdecimal() or int(chosen) < 1:
        raise DronesiftError(f"DRONESIFT_WORKERS is {chosen!r}: set it to 1 or more, or unset it")
    return int(chosen)


def cpu_quotas(
    groups: Path = Path("/sys/fs/cgroup"), own: Path = Path("/proc/self/cgroup")
) -> Iterator[int]:
    """In cores: what a container or a service may use, however many it can see."""
    lines = own.read_text().splitlines() if own.exists() else []
    inner = [Path(line.removeprefix("0::/")) for line in lines if line.startswith("0::/")]
    limits = [[groups / level / "cpu.max"] for path in inner for level in (path, *path.parents)]
    limits.append([groups / f"cpu/cpu.cfs_{name}_us" for name in ("quota", "period")])  # cgroup v1
    for files in limits:
        with suppress(OSError):
            quota, period = " ".join(file.read_text() for file in files).split()
            if quota.isdecimal():
                yield math.ceil(int(quota) / int(period))


def thread_count() -> int:
    """For work on one clip: all the cores, unless this is one of several workers."""
    return int(os.environ.get("OMP_NUM_THREADS") or worker_count())


def map_clips(
    work: Callable[[Job], Answer],
    jobs: Sequence[Job],
    what: str,
    cluster: str | None = None,
    gpu_share: float = 0,
    share_done: Callable[[], float] | None = None,
) -> list[Answer]:
    """Run `work` on every job, and return the results in the jobs' order.

    A job may run twice, if its worker dies. `gpu_share` is how much of a GPU one would take.
    Progress counts jobs, unless `share_done` can tell more.
    """
    workers = min(worker_count(), len(jobs))
    if jobs and (address := cluster_address(cluster)):
        results = map_on_cluster(work, jobs, address, gpu_share)
    else:
        if gpu_share and _has_gpu():
            workers = min(workers, round(1 / gpu_share))
        results = _map_on_cores(work, jobs, workers) if workers > 1 else (work(job) for job in jobs)
    with closing(results):  # at once, so that an interrupt stops the workers
        if not share_done:
            return list(progress(results, what, len(jobs)))
        with polled_progress(share_done, what):
            return list(results)


def cluster_address(given: str | None) -> str | None:
    return given or os.environ.get("DRONESIFT_CLUSTER")


def _has_gpu() -> bool:
    return bool(import_module("torch").cuda.is_available())


def _map_on_cores(
    work: Callable[[Job], Answer], jobs: Sequence[Job], workers: int
) -> Generator[Answer, None, None]:
    context = multiprocessing.get_context("spawn")
    lifeline, held = context.Pipe(duplex=False)
    pool = ProcessPoolExecutor(workers, context, _start_worker, (lifeline,))
    # Each gets its share of the cores; more threads would only fight over them.
    threads = dict.fromkeys(THREAD_VARIABLES, str(worker_count() // workers))
    # Arrow's own allocator would keep what a worker has once needed for a table.
    memory = {"ARROW_DEFAULT_MEMORY_POOL": "system"}
    try:
        with environment(threads | memory):  # workers start here, and read it as they import
            results = pool.map(partial(_do_job, pickle.dumps(work)), jobs)
        yield from results
    except BrokenProcessPool as error:
        raise DronesiftError(
            "A worker was killed, perhaps for lack of memory. Lower DRONESIFT_WORKERS, and run "
            "this again to go on."
        ) from error
    except BaseException:
        held.close()  # or they would finish their jobs first, and start those that are queued
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _do_job(work: bytes, job: Any) -> Any:
    return _unpickled(work)(job)


_unpickled = lru_cache(1)(pickle.loads)  # it may hold a model, which a worker then loads only once


def _start_worker(lifeline: Connection) -> None:
    """It ends when its parent lets go or is killed, and so never writes into a stopped run."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to act on

    def watch() -> None:
        lifeline.poll(None)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
