"""Run by test_card.py in processes of their own, since Numba chooses its simulator on import.

`python gpu_checks.py` runs the checks on a real card.
"""

import sys
import types

import numpy as np

from lidar_sim_ros import Mesh, Optics, Physics, Scene, SceneObject, Sensor, Simulator, Weather, pose_from_rpy
from lidar_sim_ros.compute.device import HOST, Gpu
from lidar_sim_ros.io.clouds.points import pack_points
from lidar_sim_ros.simulation.gpu_check import agreement, open_gpu
from support.oracles import floor, soup, wall


class OnCard(np.ndarray):
    """Like CuPy's array, it will not mix with the host's."""

    def get(self):
        return np.array(self)

    def __array_ufunc__(self, ufunc, method, *inputs, **keywords):
        assert not any(type(x) is np.ndarray and x.ndim for x in inputs), "a host array among the card's"
        if "out" in keywords:
            keywords["out"] = tuple(map(np.asarray, keywords["out"]))
        result = getattr(ufunc, method)(
            *(np.asarray(x) if type(x) is OnCard else x for x in inputs), **keywords
        )
        return result.view(OnCard) if isinstance(result, np.ndarray) else result


def numpy_as_cupy():
    def making(name):
        return lambda *values, **keywords: getattr(np, name)(*values, **keywords).view(OnCard)

    functions = {
        name: making(name)
        for name in ("array", "arange", "concatenate", "flatnonzero", "from_dlpack", "where")
    }
    return types.SimpleNamespace(ndarray=OnCard, empty=making("zeros"), **functions)


def world(spin=0.0):
    rng = np.random.default_rng(0)
    shared = Mesh(soup(rng, 30, 6), rng.integers(20, size=30))
    things = [
        SceneObject(
            f"car_{k}",
            k,
            shared,
            pose_from_rpy(4e6 + 9 * k, -7, 2, yaw=k),
            np.ones(3),
            angular_velocity=np.full(3, spin),
        )
        for k in range(2)
    ]
    for name, triangles in (("glass", wall(3, 4)), ("asphalt", floor()), ("retroreflector", wall(-9, 3))):
        things.append(SceneObject(name, len(things), Mesh(triangles, name), pose_from_rpy(4e6)))
    return Scene(things)


def compare(card, sensor, spin=0.0, **options):
    scene, poses = world(spin), [pose_from_rpy(4e6, 0, 1.7, 0.1, 0, yaw) for yaw in (0, 2)]
    ours, theirs = (Simulator(scene, sensor, device=device, seed=3, **options) for device in (HOST, card))
    expected, found = (
        s.scan(poses[0], velocity=(9, 1, 0), angular_velocity=(0, 0.2, 1)) for s in (ours, theirs)
    )
    assert 0.2 < np.isfinite(expected.range).mean() < 0.99
    for name, a, b in zip(
        (*expected.hits._fields, *expected.echoes._fields, "chance", "loss"),
        *((*s.hits, *s.echoes, s.clear_probability, s.loss) for s in (expected, found)),
        strict=True,
    ):
        assert a.dtype == b.dtype, name
        assert np.isclose(a, b, rtol=1e-3 * (name == "intensity"), atol=5e-3).mean() > 0.985, name
    scene.move("car_0", pose_from_rpy(4e6 - 3, 4, 1))
    scene.remove("glass")
    (cloud,), wanted = theirs.clouds(poses[1:]), pack_points(ours.scan(poses[1]))
    assert cloud.dtype == wanted.dtype
    points = {(p["time"], p["ring"], round(p["x"] + p["z"], 1)) for p in cloud}
    assert np.mean([(p["time"], p["ring"], round(p["x"] + p["z"], 1)) in points for p in wanted]) > 0.95
    assert abs(len(cloud) - len(wanted)) <= 0.01 * len(wanted) + 1


def check(card, scale=1):
    assert agreement(card) > 0.99
    compare(
        card, Sensor.grid(np.linspace(1, -8, scale), 600, focus=0.04), weather=Weather(rain=30, visibility=30)
    )
    optics, dual = Optics(beam_rays=5, glass=True), Physics(return_mode="dual")
    few = Sensor.grid(np.linspace(6, -9, 3 * scale), 24)  # no sectors, which hold a turning object's heading
    compare(card, few, spin=1.0, optics=optics, physics=dual, ray_drop=False)


def simulate():
    with np.errstate(all="ignore"):
        check(Gpu(numpy_as_cupy(), np.asarray))


def compile_for_hopper():
    from numba import cuda
    from numba.cuda import dispatcher
    from numba.cuda.typing.typeof import typeof

    # Without a card, numba-cuda cannot ask which one to compile the helpers for.
    dispatcher.get_current_device = lambda: types.SimpleNamespace(compute_capability=(9, 0))
    done = set()

    class Compiling(Gpu):
        def _start(self, function, blocks, threads, arguments):
            if function not in done:
                done.add(function)
                ptx, _ = cuda.compile_ptx(
                    function, tuple(map(typeof, arguments)), device=False, cc=(9, 0), abi="numba"
                )
                assert ".entry" in ptx
                assert ".extern .func" not in ptx, "it calls something that a card lacks"
                print(function.__name__)

    Simulator(world(), Sensor.grid([0], 8), device=Compiling(numpy_as_cupy(), np.asarray)).scan(np.eye(4))


if __name__ == "__main__":
    {"simulate": simulate, "compile": compile_for_hopper, "": lambda: check(open_gpu(), 32)}[
        "".join(sys.argv[1:])
    ]()
