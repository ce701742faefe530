"""Lets one scan reuse the memory of the scan before it."""

import ctypes
import os
import sys
from functools import cache

_M_TRIM_THRESHOLD = -1  # the names of mallopt's parameters, from malloc.h
_M_MMAP_THRESHOLD = -3
_LARGEST_REUSED = 32 * 2**20  # bytes
_USER_SETTINGS = "MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"


@cache  # once a process is enough
def reuse_freed_memory() -> None:
    """Ask glibc to keep freed arrays for reuse. Each stage calls this when it starts work, never on import.

    By default glibc returns a scan's arrays to the system, and the page faults of the next scan take a fifth
    of its time. The two thresholds set here are those that glibc picks by itself once a program has freed a
    block of 32 MB. Thresholds that the user has set in the environment stay, and so do other allocators.
    """
    if sys.platform != "linux" or _user_has_set_thresholds():
        return
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None)
    if mallopt is not None and mallopt(_M_MMAP_THRESHOLD, _LARGEST_REUSED):
        mallopt(_M_TRIM_THRESHOLD, 2 * _LARGEST_REUSED)


def _user_has_set_thresholds() -> bool:
    tunables = os.environ.get("GLIBC_TUNABLES", "")
    if "malloc.mmap_threshold" in tunables or "malloc.trim_threshold" in tunables:
        return True
    return any(name in os.environ for name in _USER_SETTINGS)
