"""The library's objects behave as Python's do: they copy, pickle, change and can be shared by threads."""

import copy
import gc
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.oracles import room

from lidar_sim_ros import Augmenter, InputError, Raycaster, Scene, Sensor, Simulator, Weather

HERE = np.eye(4)


def simulator(sensor="16x128"):
    return Simulator(Scene.from_triangles(room((20, 12, 6))), Sensor.named(sensor), weather=Weather(rain=5))


@pytest.mark.parametrize("sensor", ["16x128", "mid360"])
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_goes_on_as_the_original_would_and_outlives_it(sensor, duplicate):
    original = simulator(sensor)
    original.scan(HERE)
    other, wanted = duplicate(original), original.scan(HERE).points()
    del original
    gc.collect()
    assert other.scan(HERE).points().tobytes() == wanted.tobytes()


def test_an_augmenter_pickles():
    cloud, augmenter = (
        simulator().scan(HERE).points(),
        Augmenter(Sensor.preset("vlp16"), Weather(visibility=20)),
    )
    cloud = np.rec.fromarrays(cloud[:, :4].T, names="x,y,z,intensity")
    other = pickle.loads(pickle.dumps(augmenter))
    assert other.augment(cloud).tobytes() == augmenter.augment(cloud).tobytes() != cloud.tobytes()


def test_threads_that_share_a_simulator_get_each_frame_once():
    shared, alone = simulator(), simulator()
    with ThreadPoolExecutor(4) as pool:
        clouds = list(pool.map(lambda _: shared.scan(HERE).points().tobytes(), range(60)))
    assert sorted(clouds) == sorted(alone.scan(HERE).points().tobytes() for _ in range(60))


def test_what_is_assigned_takes_effect_or_is_refused():
    whole = simulator()
    raycaster, other = Raycaster(whole.scene, whole.sensor), Sensor.named("4x32")
    raycaster.cast(HERE)
    raycaster.sensor = whole.sensor = other
    assert raycaster.cast(HERE).range.shape == whole.scan(HERE).range.shape == (4, 32)
    raycaster.scene = Scene()
    assert np.isinf(raycaster.cast(HERE).range).all()
    with pytest.raises(InputError, match="Sensor"):
        raycaster.sensor = "vlp16"


def test_a_typo_in_ignore_is_refused():
    whole = simulator()
    assert np.isinf(Raycaster(whole.scene, whole.sensor, ignore=["mesh"]).cast(HERE).range).all()
    with pytest.raises(InputError, match="did you mean 'mesh'"):
        Raycaster(whole.scene, whole.sensor, ignore=["mehs"]).cast(HERE)
