"""Where a scan's arrays live: in the host's memory, or on a CUDA GPU."""

import math
import weakref
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.kernels import keyed_by_sources

THREADS_PER_BLOCK = 128


class Device:
    """The host: the CPU and its memory.

    Attributes:
        xp: The module that makes this device's arrays: numpy, or CuPy on a GPU.
    """

    xp: Any = np

    def constant(self, array: Array) -> Array:
        """Make a host array usable on this device. The array must not change afterwards."""
        return array

    def fetch(self, arrays: Sequence[Array]) -> list[Array]:
        """Bring arrays of this device to the host."""
        return list(arrays)

    def __reduce__(self) -> str:
        """Copies and other processes get the one HOST."""
        return "HOST"


HOST = Device()


class Gpu(Device):
    """A CUDA GPU. CuPy owns the memory and numba-cuda runs the kernels, all on the default stream.

    Args:
        xp: CuPy, or a module that behaves like it.
        as_argument: Wraps one of `xp`'s arrays so that a kernel can take it.
    """

    def __init__(self, xp: Any, as_argument: Callable[[Array], Any]) -> None:
        self.xp = xp
        self._as_argument = as_argument
        self._uploaded: dict[int, Array] = {}  # by the id of the host array

    def __deepcopy__(self, _: dict) -> "Gpu":
        return self

    def __reduce__(self) -> str:
        raise TypeError("a GPU cannot be pickled: set `device` from choose_device in the other process")

    def constant(self, array: Array) -> Array:
        """Upload a host array once, and keep the copy for as long as the array lives."""
        if id(array) not in self._uploaded:
            self._uploaded[id(array)] = self.xp.array(array)
            weakref.finalize(array, self._uploaded.pop, id(array))
        return self._uploaded[id(array)]

    def fetch(self, arrays: Sequence[Array]) -> list[Array]:
        """Download all the arrays in one transfer."""
        # With the widest elements first, every array starts at an aligned offset.
        order = sorted(range(len(arrays)), key=lambda k: -arrays[k].itemsize)
        raw = self.xp.concatenate([arrays[k].ravel().view(np.uint8) for k in order]).get()
        ends = np.cumsum([arrays[k].nbytes for k in order])
        parts = dict(zip(order, np.split(raw, ends), strict=False))
        return [parts[k].view(like.dtype).reshape(like.shape) for k, like in enumerate(arrays)]

    def launch(self, function: Callable[..., None], threads: int, *arguments: Any) -> None:
        """Run a CUDA kernel.

        Args:
            function: The kernel as a plain function. It is compiled at its first launch.
            threads: The least number of threads to start. The kernel must ignore the spare ones.
            arguments: The kernel's arguments. Host arrays, also within tuples, are uploaded as constants.
        """
        if threads:
            blocks = math.ceil(threads / THREADS_PER_BLOCK)
            self._start(function, blocks, min(threads, THREADS_PER_BLOCK), self._for_kernel(arguments))

    def _start(self, function: Callable[..., None], blocks: int, threads: int, arguments: tuple) -> None:
        _compiled(function)[blocks, threads](*arguments)

    def _for_kernel(self, value: Any) -> Any:
        if isinstance(value, tuple):
            parts = tuple(map(self._for_kernel, value))
            return value._make(parts) if hasattr(value, "_make") else parts
        if isinstance(value, self.xp.ndarray):
            return self._as_argument(value)
        if isinstance(value, np.ndarray):
            return self._as_argument(self.constant(value))
        return value


@cache
def _compiled(function: Callable[..., None]) -> Any:
    from numba import cuda

    return cuda.jit(cache=True)(keyed_by_sources(function))
