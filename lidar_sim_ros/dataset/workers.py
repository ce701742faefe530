"""Runs jobs on Ray: on processes of this machine, or on a cluster."""

import itertools
import logging
import os
from collections.abc import Callable, Generator, Iterable
from importlib.metadata import version
from typing import Any

from lidar_sim_ros.errors import InputError

RETRIES = 5  # of a job whose worker or machine dies


def on_ray(
    work: Callable[..., Any], jobs: Iterable[tuple], workers: int, address: str
) -> Generator[tuple[tuple, Any], None, None]:
    """Each job with its result, as they finish. On a cluster, no `workers` means all its cores."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    if not address:  # or Ray would listen on the network, and run what anybody there sends it
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    import ray

    own = {"num_cpus": workers, "num_gpus": 0, "include_dashboard": False, "object_store_memory": 80 * 2**20}
    try:
        ray.init(address or "local", logging_level=logging.ERROR, **({} if address else own))  # type: ignore[arg-type]
    except (ConnectionError, ValueError) as error:
        raise InputError(f"cannot reach the Ray cluster at {address}: {error}") from error
    remote = ray.remote(num_cpus=1, max_retries=RETRIES)(_checked)
    todo, release, running = iter(jobs), version("lidar_sim_ros"), dict[Any, tuple]()
    try:
        while True:
            room = workers if address and workers else 2 * int(ray.cluster_resources().get("CPU", 1))
            for job in itertools.islice(todo, max(room - len(running), 0)):
                running[remote.remote(release, work, *job)] = job
            if not running:
                return
            (done,), _ = ray.wait(list(running))
            yield running.pop(done), ray.get(done)
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, InputError | OSError):
            raise error.cause from None
        raise
    except ray.exceptions.RayError as error:
        raise OSError(f"Ray gave up, and the same command resumes: {str(error).splitlines()[0]}") from error
    finally:
        ray.shutdown()


def _checked(release: str, work: Callable[..., Any], *job: Any) -> Any:
    if (own := version("lidar_sim_ros")) != release:
        raise InputError(f"a worker has lidar_sim_ros {own}, but this machine has {release}")
    return work(*job)
