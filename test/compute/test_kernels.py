import multiprocessing

import numpy as np
import pytest

from lidar_sim_ros import Raycaster, Scene, Sensor, Simulator, Weather, pose_from_rpy
from lidar_sim_ros.compute.kernels import in_parallel, source_digest
from lidar_sim_ros.io.clouds.points import pack_points
from lidar_sim_ros.raycast.sector_walk import _cast_share


def test_the_cache_key_follows_helpers_in_other_files(tmp_path):
    def digest(helper, stranger):
        root = tmp_path / f"{helper}{stranger}"
        (root / "lidar_sim_ros").mkdir(parents=True)
        files = {
            "a": "from lidar_sim_ros.b import x",
            "b": "from lidar_sim_ros.c import x",
            "c": helper,
            "d": stranger,
        }
        for name, text in files.items():
            (root / "lidar_sim_ros" / f"{name}.py").write_text(text)
        return source_digest("lidar_sim_ros.a", root)

    assert digest("x=1", "y=1") == digest("x=1", "y=2") != digest("x=2", "y=1")
    assert _cast_share.py_func.__qualname__.endswith(source_digest("lidar_sim_ros.raycast.sector_walk"))


def test_an_error_in_any_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        in_parallel(lambda share, shares: 1 / (share - 2), 3)


@pytest.mark.parametrize("sensor", [Sensor.preset("vlp32c"), Sensor.grid(np.linspace(80, -80, 20), 600)])
def test_one_seed_gives_the_same_bytes_at_any_thread_count(sensor):
    scene, pose = Scene.street(), pose_from_rpy(3, 0, 1.7, yaw=0.2)

    def cloud(threads, seed=4, frame=2):
        simulator = Simulator(scene, sensor, weather=Weather(visibility=150), seed=seed, threads=threads)
        return pack_points(
            simulator.scan(pose, velocity=(9, 0, 0), angular_velocity=(0, 0, 0.5), frame=frame)
        ).tobytes()

    assert cloud(1) == cloud(2) == cloud(7)
    assert len({cloud(1), cloud(1, seed=5), cloud(1, frame=3)}) == 3


def _returns(_=None):
    return len(Raycaster(Scene.street(), Sensor.named("8x256"), threads=2).cast(pose_from_rpy(z=2)).points())


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_worker_can_cast():
    expected = _returns()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(_returns).get(60) == expected
