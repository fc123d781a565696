"""The one way that per-clip work is spread over cores."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar
from unittest.mock import patch

from dronesift.common.errors import DronesiftError
from dronesift.common.progress import progress

Job = TypeVar("Job")
Result = TypeVar("Result")

# The workers already fill the cores; threads inside each would only fight over them.
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}


def worker_count() -> int:
    """Not a param, so that a cache made on a big machine is valid on a small one."""
    chosen = os.environ.get("DRONESIFT_WORKERS")
    if chosen is None:
        usable = getattr(os, "sched_getaffinity", None)
        return len(usable(0)) if usable else os.cpu_count() or 1
    if not chosen.isdecimal() or int(chosen) < 1:
        raise DronesiftError(f"DRONESIFT_WORKERS is {chosen!r}: set it to 1 or more, or unset it")
    return int(chosen)


def map_clips(
    work: Callable[[Job], Result], jobs: Sequence[Job], what: str, workers: int | None = None
) -> list[Result]:
    """Run `work` on every job, and return the results in the jobs' order."""
    workers = min(workers or worker_count(), len(jobs))
    if workers <= 1:
        return list(progress(map(work, jobs), what, len(jobs)))
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker)
    try:
        with patch.dict(os.environ, ONE_THREAD):  # workers start here, and read it as they import
            results = pool.map(work, jobs)
        return list(progress(results, what, len(jobs)))
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """A killed stage must not leave workers that write into its outputs."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
