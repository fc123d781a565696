"""Per-clip work on a Ray cluster. Ray schedules it, and runs a job again if its worker dies."""

import logging
import os
import site
import tempfile
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from dronesift.common.environment import environment
from dronesift.common.errors import DronesiftError
from dronesift.common.fingerprint import package_digest

Job = TypeVar("Job")
Answer = TypeVar("Answer")

LOCAL = "local"
MAX_IN_FLIGHT = 10_000  # Ray's scheduler slows down with many more


def map_on_cluster(
    work: Callable[[Job], Answer], jobs: Sequence[Job], address: str, gpu_share: float
) -> Generator[Answer, None, None]:
    """Results in the jobs' order. A job takes a core, and that share of a GPU if there are any."""
    with _connected(address) as ray:
        gpus = gpu_share if ray.cluster_resources().get("GPU") else 0
        # By default, each job with a GPU would get a new process, and load the model anew.
        task = ray.remote(num_cpus=1, num_gpus=gpus, max_calls=0)(_run)
        shared = ray.put(work), Path.cwd(), package_digest()
        submitted = (task.remote(*shared, job) for job in jobs)
        pending = deque(islice(submitted, MAX_IN_FLIGHT))
        while pending:
            yield ray.get(pending.popleft())
            pending.extend(islice(submitted, 1))


@contextmanager
def keeping_to_this_machine() -> Iterator[None]:
    """A Ray that is imported and started in here listens on loopback, and contacts nobody."""
    with tempfile.TemporaryDirectory() as home:
        # Without this file it asks the clouds' metadata services where it is, even with usage
        # statistics off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        settings = {
            "HOME": home,
            "PYTHONUSERBASE": site.getuserbase(),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "nowhere",  # it would report even that they are off
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name, on Linux too
        }
        with environment(settings):
            yield


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    if not find_spec("ray"):
        raise DronesiftError("A cluster needs Ray. Install dronesift with its `cluster` extra.")
    with keeping_to_this_machine() if address == LOCAL else nullcontext():
        import ray

        try:
            ray.init(address, include_dashboard=False, logging_level=logging.ERROR)
        except (ConnectionError, ValueError) as error:
            raise DronesiftError(
                f"{address}: no Ray cluster answers there. Give its head's HOST:PORT, or `{LOCAL}`."
            ) from error
        try:
            yield ray
        except ray.exceptions.RayTaskError as error:
            raise error.cause from error
        except ray.exceptions.RayError as error:
            raise DronesiftError(f"{address}: {error} Run this again to go on.") from error
        finally:
            ray.shutdown()


def _run(work: Callable[[Job], Answer], folder: Path, code: str, job: Job) -> Answer:
    if code != package_digest():
        raise DronesiftError("A node has another version of dronesift. Install the same on each.")
    if not folder.is_dir():
        raise DronesiftError(f"{folder}: a node lacks it. Mount it at the same path on each.")
    os.chdir(folder)
    return work(job)
