"""How Numba kernels are compiled, cached and spread over the cores."""

import hashlib
import logging
import os
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import event
from numba.core.caching import FunctionCache
from numba.extending import register_jitable

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from (lidar_sim_ros[\w.]*) import", re.MULTILINE)

# Once it has freed a block this large, glibc keeps smaller ones for reuse. Otherwise it hands each scan's
# arrays back to the system, and fetching them again takes a fifth of the time.
np.empty(30 * 2**20, np.uint8)

# A helper that is compiled into each kernel that calls it, and stays callable from Python.
inline = register_jitable(error_model="numpy", fastmath={"contract"}, forceinline=True)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that releases the GIL, and cache it on disk."""
    compiled = numba.njit(error_model="numpy", nogil=True)(keyed_by_sources(function))
    try:
        compiled._cache = _Cache(function)
    except RuntimeError:
        _cannot_cache("no folder for them can be written")
    return compiled


class _Cache(FunctionCache):
    """Numba's own lets a full disk end the program."""

    def save_overload(self, *entry: Any) -> None:
        try:
            super().save_overload(*entry)
        except OSError as error:
            _cannot_cache(str(error.strerror).lower())


@cache
def _cannot_cache(cause: str) -> None:
    logging.getLogger(__name__).warning("kernels will compile at each start (%s): set NUMBA_CACHE_DIR", cause)


def keyed_by_sources(function: Callable[..., Any]) -> Callable[..., Any]:
    """Numba names the cache after the function and watches only its file, not the helpers' files."""
    function.__qualname__ += "_" + source_digest(function.__module__)
    return function


@cache
def source_digest(module: str, root: Path = _ROOT) -> str:
    """A digest of a module of this package and of all the package's modules that it imports."""
    sources: dict[str, str] = {}
    todo = [module]
    while todo:
        name = todo.pop()
        if name not in sources:
            sources[name] = root.joinpath(*name.split(".")).with_suffix(".py").read_text("utf-8")
            todo += _IMPORT.findall(sources[name])
    return hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()[:12]


class _CompileNotice(event.Listener):
    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("lidar_sim_ros"):
            self.said = True
            logging.getLogger(__name__).info(
                "compiling kernels for this CPU; only the first run waits for this"
            )

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())


@cache
def _pool(process: int, workers: int) -> ThreadPoolExecutor:
    """Keyed by process, since a forked child inherits a pool but not its threads."""
    return ThreadPoolExecutor(workers, "lidar_sim")


def in_parallel(work: Callable[[int, int], None], threads: int) -> None:
    """Call work(share, shares) for each share, one a thread. 0 threads means all cores."""
    shares = threads or numba.config.NUMBA_NUM_THREADS
    others = [_pool(os.getpid(), shares - 1).submit(work, share, shares) for share in range(1, shares)]
    try:
        work(0, shares)
    finally:
        wait(others)  # they hold raw pointers into the caller's arrays
    for other in others:
        other.result()
