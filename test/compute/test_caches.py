import copy
import pickle
import threading
import weakref

import pytest

from lidar_sim_ros.compute.caches import RESULTS_PER_OBJECT, HasCache, cached_per_object


class Thing:
    pass


class Stage(HasCache[dict]):
    def _empty_cache(self):
        return {"lock": threading.Lock()}


@cached_per_object
def result_for(owner, number):
    return Thing()


def test_any_number_of_objects_take_turns_without_evicting_each_other():
    owners = [Thing() for _ in range(100)]
    first = [result_for(owner, 0) for owner in owners]
    assert [result_for(owner, 0) for owner in owners] == first
    assert len(set(first)) == len(owners)


def test_results_are_freed_with_their_object():
    owner = Thing()
    result = weakref.ref(result_for(owner, 0))
    assert result() is not None
    del owner
    assert result() is None


def test_one_object_keeps_only_its_latest_results():
    owner = Thing()
    results = [weakref.ref(result_for(owner, number)) for number in range(20)]
    assert sum(result() is not None for result in results) == RESULTS_PER_OBJECT


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_keeps_the_attributes_and_gets_an_empty_cache(duplicate):
    stage = Stage()
    stage.seed = 7
    stage._cache["table"] = 1
    twin = duplicate(stage)
    assert twin.seed == 7
    assert list(twin._cache) == ["lock"]
