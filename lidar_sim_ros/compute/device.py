"""Where a scan's arrays live: in the host's memory, or on a CUDA card."""

import weakref
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.kernels import keyed_by_sources
from lidar_sim_ros.core.errors import InputError

BLOCK = 128  # threads


class Device:
    """The host. `xp` makes its arrays."""

    xp: Any = np

    def constant(self, array: Array) -> Array:
        """A host array for use here. It must not change afterwards."""
        return array

    def fetch(self, arrays: Sequence[Array]) -> list[Array]:
        return list(arrays)

    def __reduce__(self) -> str:
        """Copies and other processes get the one HOST."""
        return "HOST"


HOST = Device()


class Gpu(Device):
    """CuPy owns the memory and numba-cuda runs the kernels, all on the default stream."""

    def __init__(self, xp: Any, expose: Callable[[Array], Any]) -> None:
        """`expose` wraps one of `xp`'s arrays as a kernel's argument."""
        self.xp, self._expose = xp, expose
        self._copies: dict[int, Array] = {}

    def __deepcopy__(self, _: dict) -> "Gpu":
        return self

    def __reduce__(self) -> str:
        raise InputError("a GPU cannot be pickled: set `device` from choose_device in the other process")

    def constant(self, array: Array) -> Array:
        if id(array) not in self._copies:
            self._copies[id(array)] = self.xp.array(array)
            weakref.finalize(array, self._copies.pop, id(array))
        return self._copies[id(array)]

    def fetch(self, arrays: Sequence[Array]) -> list[Array]:
        """All in one copy."""
        order = sorted(range(len(arrays)), key=lambda k: -arrays[k].itemsize)  # so that each is aligned
        raw = self.xp.concatenate([arrays[k].ravel().view(np.uint8) for k in order]).get()
        parts = dict(zip(order, np.split(raw, np.cumsum([arrays[k].nbytes for k in order])), strict=False))
        return [parts[k].view(like.dtype).reshape(like.shape) for k, like in enumerate(arrays)]

    def launch(self, function: Callable[..., None], threads: int, *arguments: Any) -> None:
        """Host arrays among the arguments, also within tuples, go up as constants."""
        if threads:
            self._start(function, -(-threads // BLOCK), min(threads, BLOCK), self._exposed(arguments))

    def _start(self, function: Callable[..., None], blocks: int, threads: int, arguments: tuple) -> None:
        _compiled(function)[blocks, threads](*arguments)

    def _exposed(self, value: Any) -> Any:
        if isinstance(value, tuple):
            parts = tuple(map(self._exposed, value))
            return value._make(parts) if hasattr(value, "_make") else parts
        if isinstance(value, self.xp.ndarray):
            return self._expose(value)
        return self._expose(self.constant(value)) if isinstance(value, np.ndarray) else value


@cache
def _compiled(function: Callable[..., None]) -> Any:
    from numba import cuda

    return cuda.jit(cache=True)(keyed_by_sources(function))
