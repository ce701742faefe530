"""Cars: a body lofted along its side profile, with glass, wheel arches, lamps and plates."""

from itertools import product
from typing import NamedTuple

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.procedural.street.kit import Random, Sketch, fan, pick, points
from lidar_sim_ros.scene.mesh import Mesh
from lidar_sim_ros.scene.surfaces import loft_quads, quads, revolve

_PAINTS = ("car_paint", "car_paint_black", "car_paint_white", "aluminium")
_PILLAR = 0.1
_TAPER = (0.85, 0.94, 1, 1, 0.92, 0.78)  # of the width, from tail to nose


class _Shape(NamedTuple):
    """In metres. Distances along the car count from its tail."""

    length: float
    width: float
    height: float
    belt: float  # height of the windows' lower edge
    cabin: tuple[float, float, float, float]  # rear window's foot and top, windscreen's top and foot
    pillars: tuple[float, ...]  # the side windows lie ahead of the first
    wheel: float  # radius
    rear_window: bool = True


_SHAPES = (
    _Shape(4.65, 1.82, 1.44, 0.95, (0.65, 1.35, 2.70, 3.50), (1.05, 2.10), 0.33),  # saloon
    _Shape(4.05, 1.76, 1.47, 0.95, (0.12, 0.60, 2.30, 3.10), (0.60, 1.65), 0.31),  # hatchback
    _Shape(4.70, 1.82, 1.48, 0.96, (0.12, 0.55, 2.75, 3.55), (0.45, 1.25, 2.15), 0.33),  # estate
    _Shape(4.60, 1.90, 1.72, 1.12, (0.12, 0.42, 2.75, 3.40), (0.42, 1.20, 2.10), 0.38),  # SUV
    _Shape(5.10, 1.96, 2.05, 1.20, (0.04, 0.12, 3.70, 4.35), (3.00,), 0.35, rear_window=False),  # van
    _Shape(3.55, 1.64, 1.50, 0.95, (0.12, 0.42, 2.05, 2.80), (0.50, 1.35), 0.29),  # city car
)


def car_fleet() -> list[Mesh]:
    """Every shape in every paint, centred on the origin."""
    return [sketch.mesh(car_paint=paint) for sketch in map(_car, _SHAPES) for paint in _PAINTS]


def _car(shape: _Shape) -> Sketch:
    sketch = Sketch()
    axles = np.array([0.19, 0.81]) * shape.length
    _body(sketch, shape, axles)
    end, side, wheel = shape.length / 2, shape.width / 2, shape.wheel
    sketch.box((0.3 - end, 0.28 - side, 0.19), (end - 0.3, side - 0.28, 2 * wheel + 0.03), "rubber")
    tyre = revolve([(0, -0.22), (wheel, -0.22), (wheel, 0), (0.64 * wheel, 0.01)], 12)
    hub = revolve([(0.64 * wheel, 0.01), (0, -0.01)], 12)
    for x, sign in product(axles - end, (1, -1)):
        for part, material in ((tyre, "rubber"), (hub, "aluminium")):
            sketch.add(part[..., [1, 2, 0]] * (sign, sign, 1) + (x, sign * (side - 0.02), wheel), material)

    def fitting(x: float, y: float, z: float, size: tuple[float, float, float], material: str) -> None:
        centre, half = np.array([x, y, z]), np.array(size) / 2
        sketch.box(centre - half, centre + half, material)

    for sign in (1, -1):
        fitting(sign * end, 0, 0.47, (0.03, 0.52, 0.11), "retroreflector")
        fitting(end - 0.06, sign * side * 0.6, shape.belt - 0.3, (0.14, 0.32, 0.1), "glass")
        fitting(0.05 - end, sign * side * 0.62, shape.belt - 0.2, (0.14, 0.3, 0.12), "plastic")
        mirror = shape.cabin[3] - 0.4 - end
        fitting(mirror, sign * (side + 0.03), shape.belt + 0.05, (0.09, 0.2, 0.12), "car_paint")
    fitting(end, 0, shape.belt - 0.31, (0.02, side * 0.75, 0.12), "rubber")
    return sketch


def _body(sketch: Sketch, shape: _Shape, axles: Array) -> None:
    length, belt, (back, roof_back, roof_front, front) = shape.length, shape.belt, shape.cabin
    arch = shape.wheel + 0.06
    pillars = np.array(shape.pillars)
    around_wheels = (axles[:, None] + arch * np.array([-1, -0.6, 0.6, 1])).ravel()
    keys = [0, 0.12, *shape.cabin, *pillars, *(pillars[1:] + _PILLAR), length - 0.2, length]
    x = np.unique(np.round([*keys, *around_wheels, *axles], 2))

    waist = np.interp(x, [0, 0.12, front, length - 0.2, length], belt - np.array([0.1, 0, 0.02, 0.16, 0.27]))
    cabin = np.interp(x, shape.cabin, [0, 1, 1, 0])
    top = waist + 0.04 + cabin * (shape.height - belt - 0.04)
    half = shape.width / 2 * np.interp(x, [0, 0.12, 0.6, length - 0.7, length - 0.2, length], _TAPER)
    from_axle = np.abs(x[:, None] - axles).min(axis=1) / arch
    sill = np.interp(x, [0, 0.5, length - 0.5, length], [0.36, 0.22, 0.22, 0.28])
    floor = np.where(from_axle < 0.9, shape.wheel + arch * np.sqrt(1 - np.minimum(from_axle, 1) ** 2), sill)
    roof = half * (0.93 - 0.15 * cabin)
    y = np.column_stack([half * 0.97, half, half * 0.96, roof, roof - 0.1])
    z = np.column_stack([floor, np.maximum(floor + 0.02, 0.6 * waist), waist, top - 0.03 - 0.03 * cabin, top])
    rings = points(x[:, None] - length / 2, np.hstack([y, -y[:, ::-1]]), np.hstack([z, z[:, ::-1]]))

    # Strips round a ring: 2 and 6 are the side windows, 4 is the top, 9 the underside.
    middle = (x[:-1] + x[1:]) / 2
    on_pillar = ((middle[:, None] > pillars[1:]) & (middle[:, None] < pillars[1:] + _PILLAR)).any(axis=1)
    glass = np.zeros((len(middle), 10), bool)
    glass[:, 2] = glass[:, 6] = (middle > pillars[0]) & (middle < front) & ~on_pillar
    glass[:, 4] = (middle > roof_front) & (middle < front)
    glass[:, 4] |= (middle > back) & (middle < roof_back) & shape.rear_window
    panels = loft_quads(rings)
    sketch.add(quads(panels[glass]), "glass")
    sketch.add(quads(panels[:, :9][~glass[:, :9]]), "car_paint")
    sketch.add(quads(panels[:, 9]), "rubber")
    sketch.add(np.concatenate([fan(rings[0, ::-1]), fan(rings[-1])]), "car_paint")


def random_car(rng: Random) -> Mesh:
    """One of the shapes with its own waist, windows, size and paint."""
    shape = pick(rng, _SHAPES)
    back, roof_back, roof_front, front = shape.cabin
    cabin = back, roof_back + rng.uniform(0, 0.25), roof_front + rng.uniform(-0.2, 0.2), front
    shape = shape._replace(
        belt=shape.belt * rng.uniform(0.93, 1.08), cabin=cabin, wheel=shape.wheel * rng.uniform(0.9, 1.05)
    )
    sketch = _car(shape)
    for y in (-0.4, 0.4):  # seats, for beams that pass the glass
        x = roof_front - 0.75 - shape.length / 2
        sketch.box((x, y - 0.22, 0.6), (x + 0.18, y + 0.22, shape.belt + 0.25), "rubber")
    taller = rng.uniform(0.92, 1.08 if shape.rear_window else 1.25)
    size = rng.uniform(0.88, 1.08), rng.uniform(0.9, 1.03), taller
    return sketch.mesh(car_paint=pick(rng, _PAINTS)).scaled(size)


def bus(rng: Random) -> Mesh:
    length = rng.uniform(9, 12.5)
    cabin, pillars = (0.04, 0.12, length - 0.35, length - 0.1), tuple(np.arange(0.6, length - 1.2, 1.5))
    return _car(_Shape(length, 2.5, rng.uniform(2.9, 3.4), 1.4, cabin, pillars, 0.5)).mesh(
        car_paint=pick(rng, _PAINTS)
    )


def lorry(rng: Random) -> Mesh:
    length = rng.uniform(6.5, 11)
    cabin = length - 2.1, length - 2, length - 0.45, length - 0.1
    sketch = _car(_Shape(length, 2.4, 2.7, 1.45, cabin, (length - 1.5,), 0.48, rear_window=False))
    sketch.box((-length / 2, -1.26, 1.1), (length / 2 - 2.2, 1.26, rng.uniform(2.8, 3.9)), "aluminium")
    return sketch.mesh(car_paint=pick(rng, _PAINTS))
