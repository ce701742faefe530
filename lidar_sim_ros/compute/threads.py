"""Spreads a kernel over the cores. Kernels release the GIL, so plain threads are enough."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache

import numba

RAYS_PER_THREAD = 2048  # with fewer, waking a thread takes longer than its part of the work


def threads_for(rays: int, threads: int) -> int:
    """The number of threads for work on so many rays: `threads`, or if that is 0 as many as pay."""
    return threads or max(min(numba.config.NUMBA_NUM_THREADS, rays // RAYS_PER_THREAD), 1)


def in_parallel(work: Callable[[int, int], None], threads: int) -> None:
    """Run `work` on several threads at once, and wait for them all.

    Args:
        work: Called as `work(worker, workers)`, once for each worker index from 0 to `workers - 1`.
        threads: The number of workers, this thread included; 0 for one on each core.
    """
    workers = threads or numba.config.NUMBA_NUM_THREADS
    if workers == 1:
        work(0, 1)
        return
    others = [_pool(os.getpid(), workers - 1).submit(work, worker, workers) for worker in range(1, workers)]
    try:
        work(0, workers)
    finally:
        wait(others)  # they hold raw pointers into the caller's arrays
    for other in others:
        other.result()


@cache
def _pool(process: int, size: int) -> ThreadPoolExecutor:
    """Keyed by process, since a forked child inherits a pool but not its threads."""
    return ThreadPoolExecutor(size, "lidar_sim")
