"""The land: a grid along the road, x, and across it, `across`, which is positive to the left."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import gaussian_filter, map_coordinates
from scipy.spatial.transform import Rotation

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.labels import Label
from lidar_sim_ros.procedural.random_street.plan import Plan, Side
from lidar_sim_ros.procedural.street.kit import Random, pick, points
from lidar_sim_ros.scene.materials import MATERIALS
from lidar_sim_ros.scene.mesh import Mesh
from lidar_sim_ros.scene.surfaces import quads

STEP = 3.0  # metres between the grid's rows
_BEHIND = np.array([0, 1.5, 3.5, 6, 10, 15, 22, 32, 48, 75, 125])  # its columns behind the pavement
_PAVED = {"terrace": "concrete", "square": "concrete", "car_park": "asphalt", "junction": "asphalt"}
_SURFACES = {
    "road": ("asphalt", Label.ROAD),
    "pavement": ("concrete", Label.SIDEWALK),
    "concrete": ("concrete", Label.OTHER_GROUND),
    "asphalt": ("asphalt", Label.OTHER_GROUND),
    "grass": ("grass", Label.TERRAIN),
}


class Ground:
    def __init__(self, rng: Random, plan: Plan) -> None:
        self._plan, self.x = plan, np.arange(plan.start, plan.end + STEP, STEP)
        # Bends shear the grid sideways. Turning it would fold its far edges over each other.
        self._bend = self._profile(rng, pick(rng, (0, 0.05, 0.15, 0.3)), 12, 0.5)
        hills = self._profile(rng, pick(rng, (0.004, 0.012, 0.035)), 8, 0.1)
        right, left = (self._half(rng, side) for side in plan.sides)
        self._across = np.r_[-right[0][::-1], 0, left[0]]
        self._surface = np.hstack([right[2][:, ::-1], left[2]])[:-1]
        rise = np.hstack([right[1][:, ::-1], np.zeros((len(self.x), 1)), left[1]])
        self._z = hills[:, None] + rise + rng.normal(0, 0.008) * self._across

    def _profile(self, rng: Random, slope: float, smoothness: float, steepest: float) -> Array:
        """A smooth line that is 0 where the drive starts, with slopes of about this size."""
        line = np.cumsum((slope * _noise(rng, self.x.shape, smoothness)).clip(-steepest, steepest)) * STEP
        return line - np.interp(0, self.x, line)

    def _half(self, rng: Random, side: Side) -> tuple[Array, Array, Array]:
        """One side's columns, their heights, and the surface on the inner side of each."""
        out = np.r_[side.kerb, side.kerb + 0.05, side.back + _BEHIND]
        rows = np.searchsorted([stretch.start for stretch in side.stretches], self.x, "right") - 1
        kinds = np.array([stretch.kind for stretch in side.stretches])[rows]
        bank = gaussian_filter(np.array([float(stretch.bank) for stretch in side.stretches])[rows], 0.8)
        behind = (out - side.back).clip(0)
        rough = np.isin(kinds, ("wood", "field"))[:, None] * np.minimum(behind / 20, 0.2) + behind / 150
        z = bank[:, None] * np.minimum(behind / rng.uniform(5, 14), 1)
        z += rough * _noise(rng, z.shape, 1.2) - rng.uniform(0, 0.025) * side.kerb
        z += side.kerb_height * (kinds != "junction")[:, None] * (out > side.kerb)
        surface = np.tile(np.array([_PAVED.get(kind, "grass") for kind in kinds], "U8")[:, None], len(out))
        surface[:, 1:3] = "pavement" if side.kerb_height else "grass"
        surface[:, 0] = surface[kinds == "junction"] = "road"
        return out, z, surface

    def at(self, x: ArrayLike, across: ArrayLike) -> Array:
        """Points on the ground."""
        x, across = np.broadcast_arrays(x, across)
        cells = (x - self.x[0]) / STEP, np.interp(across, self._across, np.arange(len(self._across)))
        z = map_coordinates(self._z, cells, order=1, mode="nearest")
        return points(x, across + np.interp(x, self.x, self._bend), z)

    def stand(self, x: Array, across: Array, yaw: Array, leaning: ArrayLike) -> Array:
        """Rows of position and quaternion. Yaw counts from the road; `leaning` things follow its slope."""
        along = self.at(x + 2, across) - self.at(x - 2, across)
        run = np.hypot(along[:, 0], along[:, 1])
        heading, pitch = np.arctan2(along[:, 1], along[:, 0]), -np.arctan2(along[:, 2], run) * leaning
        turn = Rotation.from_euler("ZYZ", np.c_[heading, pitch, yaw])
        return np.c_[self.at(x, across), turn.as_quat()]

    def meshes(self) -> dict[str, tuple[Mesh, Label]]:
        grid, plan = self.at(self.x[:, None], self._across), self._plan
        cells = np.stack([grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]], axis=2)
        found = {
            name: (Mesh(quads(cells[self._surface == name]), MATERIALS.id(material)), label)
            for name, (material, label) in _SURFACES.items()
        }
        lines = plan.median + plan.lane * np.arange(plan.lanes)
        x, middle = np.meshgrid(self.x[:-1:3], np.unique(np.r_[-lines, lines]))
        dashes = self.at(x[..., None] + (0, STEP, STEP, 0), middle[..., None] + (-0.06, -0.06, 0.06, 0.06))
        return found | {
            "markings": (Mesh(quads(dashes + np.array([0, 0, 0.004])), "road_paint"), Label.LANE_MARKING)
        }


def _noise(rng: Random, shape: tuple[int, ...], smoothness: float) -> Array:
    """Smooth, with a standard deviation of about 1."""
    scale = (2 * smoothness * np.pi**0.5) ** (len(shape) / 2)
    return scale * gaussian_filter(rng.normal(size=shape), smoothness)
