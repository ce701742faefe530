"""Caches for what the stages work out once and use for many scans."""

import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from functools import lru_cache, wraps
from typing import Any, Generic, TypeVar

T = TypeVar("T")
RESULTS_PER_OBJECT = 4


def cached_per_object(function: Callable[..., T]) -> Callable[..., T]:
    """Cache a function's results for as long as its first argument lives.

    Unlike with one shared `lru_cache`, any number of sensors or meshes can take turns without evicting each
    other. Each keeps the results for its last few sets of further arguments. A result must not refer to the
    first argument, or neither would ever be freed.
    """
    caches: weakref.WeakKeyDictionary[Any, Callable[..., T]] = weakref.WeakKeyDictionary()

    def new_cache(owner: weakref.ref) -> Callable[..., T]:
        return lru_cache(RESULTS_PER_OBJECT)(lambda *arguments: function(owner(), *arguments))

    @wraps(function)
    def cached(owner: Any, *arguments: Hashable) -> T:
        results = caches.get(owner)
        if results is None:
            results = caches[owner] = new_cache(weakref.ref(owner))
        return results(*arguments)

    return cached


class HasCache(ABC, Generic[T]):
    """An object whose copies and pickles leave out its `_cache`, and start with an empty one.

    A cache may therefore hold locks, raw addresses and GPU memory, which mean nothing to a copy.
    """

    _cache: T

    def __init__(self) -> None:
        self._cache = self._empty_cache()

    @abstractmethod
    def _empty_cache(self) -> T: ...

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_cache"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._cache = self._empty_cache()
