"""Runs jobs on Ray: on processes of this machine, or on a cluster."""

import itertools
import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from typing import Any

from lidar_sim_ros.core.errors import InputError

RETRIES = 5  # of a job whose worker or machine dies
Results = Iterator[tuple[tuple, Any]]  # each job with its result, as they finish
Runner = Callable[[Callable[..., Any], Iterable[tuple]], Results]


def in_process(work: Callable[..., Any], jobs: Iterable[tuple]) -> Results:
    return ((job, work(*job)) for job in jobs)


@contextmanager
def on_ray(workers: int, address: str) -> Iterator[Runner]:
    """On a cluster, no `workers` means all its cores."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    if not address:  # or Ray would listen on the network, and run what anybody there sends it
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    import ray

    own = {"num_cpus": workers, "num_gpus": 0, "include_dashboard": False, "object_store_memory": 80 * 2**20}
    try:
        ray.init(address or "local", logging_level=logging.ERROR, **({} if address else own))
    except (ConnectionError, ValueError, ray.exceptions.RayError) as error:  # the last for want of a token
        cause = " ".join(str(error).split())
        raise InputError(f"cannot start or reach Ray at {address or 'this machine'}: {cause}") from error
    try:
        yield partial(_results, workers if address else 0)
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, InputError | OSError):
            raise error.cause from None
        raise
    except ray.exceptions.RayError as error:
        raise OSError(f"Ray gave up, and the same command resumes: {str(error).splitlines()[0]}") from error
    finally:
        ray.shutdown()


def _results(most: int, work: Callable[..., Any], jobs: Iterable[tuple]) -> Results:
    import ray

    remote = ray.remote(num_cpus=1, max_retries=RETRIES)(_checked)
    todo, release, running = iter(jobs), version("lidar_sim_ros"), dict[Any, tuple]()
    try:
        while True:
            room = most or 2 * int(ray.cluster_resources().get("CPU", 1))
            for job in itertools.islice(todo, max(room - len(running), 0)):
                running[remote.remote(release, work, *job)] = job
            if not running:
                return
            (done,), _ = ray.wait(list(running))
            yield running.pop(done), ray.get(done)
    finally:
        for task in running if ray.is_initialized() else ():
            ray.cancel(task, force=True)


def _checked(release: str, work: Callable[..., Any], *job: Any) -> Any:
    if (own := version("lidar_sim_ros")) != release:
        raise InputError(f"a worker has lidar_sim_ros {own}, but this machine has {release}")
    return work(*job)
