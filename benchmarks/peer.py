"""Mitsuba 3, with Embree inside: the fastest caster that Python can call, and an independent oracle."""

from collections.abc import Callable
from typing import Any

import drjit as dr
import mitsuba as mi
import numpy as np
from scipy.spatial.transform import Rotation

from lidar_sim_ros.arrays import Array
from lidar_sim_ros.sensor.sensor import Sensor


def world_rays(sensor: Sensor, pose: Array, velocity: Array, spin: Array) -> tuple[Array, Array]:
    """Origins and directions of one sweep in the world, each n x 3 float64."""
    time = sensor.rays.time.astype(float)[:, None]
    turn = Rotation.from_rotvec(time * spin) * Rotation.from_matrix(pose[:3, :3])
    origins = pose[:3, 3] + time * velocity + turn.apply(sensor.rays.origin.astype(float))
    return origins, turn.apply(sensor.rays.direction.astype(float))


class Mitsuba:
    def __init__(self, triangles: Array, threads: int) -> None:
        mi.set_variant("llvm_ad_mono")
        dr.set_thread_count(threads)
        mesh = mi.Mesh("world", 3 * len(triangles), len(triangles))
        fields = mi.traverse(mesh)
        fields["vertex_positions"] = mi.Float(triangles.astype(np.float32).ravel())
        fields["faces"] = dr.arange(mi.UInt32, 3 * len(triangles))
        fields.update()
        self.scene = mi.load_dict({"type": "scene", "world": mesh})
        normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
        normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30
        self.normals = mi.Float(normals.astype(np.float32).ravel())

    def prepare(self, origins: Array, directions: Array, max_range: float) -> Callable[[], Any]:
        """A call for range, triangle and normal. Making the rays is left out, in Mitsuba's favour."""
        origin, direction = (np.ascontiguousarray(a.T, np.float32) for a in (origins, directions))
        ray = mi.Ray3f(mi.Point3f(origin), mi.Vector3f(direction))
        ray.maxt = mi.Float(max_range)

        def cast() -> Any:
            hit = self.scene.ray_intersect_preliminary(ray, coherent=True)
            result = (
                hit.t,
                hit.prim_index,
                dr.gather(mi.Vector3f, self.normals, hit.prim_index, hit.is_valid()),
            )
            dr.eval(result)
            dr.sync_thread()
            return result

        return cast
