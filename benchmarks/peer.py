"""Other casters. Mitsuba 3, with Embree inside, is the fastest that Python can call, and is our oracle."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import drjit as dr
import mitsuba as mi
import numpy as np
from scipy.spatial.transform import Rotation

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.sensor.sensor import Sensor


def world_rays(sensor: Sensor, pose: Array, velocity: Array, angular_velocity: Array) -> tuple[Array, Array]:
    """Origins and directions of one sweep in the world, each n x 3 float64."""
    time = sensor.rays.time.astype(float)[:, None]
    turn = Rotation.from_rotvec(time * angular_velocity) * Rotation.from_matrix(pose[:3, :3])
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


class Open3D:
    def __init__(self, triangles: Array, threads: int) -> None:
        import open3d

        self.tensor = open3d.core.Tensor
        self.threads = threads
        self.scene = open3d.t.geometry.RaycastingScene()
        corners = triangles.astype(np.float32).reshape(-1, 3)
        self.scene.add_triangles(corners, np.arange(len(corners), dtype=np.uint32).reshape(-1, 3))

    def prepare(self, origins: Array, directions: Array, max_range: float) -> Callable[[], Any]:
        rays = self.tensor(np.c_[origins, directions].astype(np.float32))
        return lambda: self.scene.cast_rays(rays, nthreads=self.threads)


class Embreex:
    def __init__(self, triangles: Array, threads: int) -> None:
        from embreex import mesh_construction, rtcore_scene

        self.scene = rtcore_scene.EmbreeScene()
        mesh_construction.TriangleMesh(self.scene, triangles.astype(np.float32))

    def prepare(self, origins: Array, directions: Array, max_range: float) -> Callable[[], Any]:
        rays = origins.astype(np.float32), directions.astype(np.float32)
        return lambda: self.scene.run(*rays, query="DISTANCE")


OTHERS = {kind.__name__: kind for kind in (Open3D, Embreex) if find_spec(kind.__name__.lower())}
