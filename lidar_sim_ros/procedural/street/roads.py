"""The street plan: four roads that cross like a #, the nine blocks between them, and the route."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.poses import transform
from lidar_sim_ros.procedural.street.kit import Sketch, fan, points, pose_at
from lidar_sim_ros.scene.mesh import Mesh
from lidar_sim_ros.scene.surfaces import loft_quads, quads, rectangle

LANE, PARKING, PAVEMENT, KERB_HEIGHT = 3.5, 2.2, 3.6, 0.12
HALF_ROAD = LANE + PARKING
SIDE_STREET = 44.0  # how far the side streets are built up
_XS, _YS = (-80.0, 80.0), (LANE / 2, LANE / 2 + 90)  # centre lines; the origin is in a lane
_COUNTRY = 300.0  # ground beyond the loop
_X_EDGES, _Y_EDGES = ((a - _COUNTRY, a, b, b + _COUNTRY) for a, b in (_XS, _YS))
_KERB_RADIUS, _KERB_WIDTH, _TURN_RADIUS, _TIGHT_RADIUS = 4.5, 0.18, 9.5, 7.5
_STEERING = 2.0  # metres over which a car turns its wheel
_PAINT = 0.004  # above the road


class Frontage(NamedTuple):
    """One side of a street. x runs along the kerb, y into the block; the nearest lane drives along -x."""

    pose: Array
    length: float
    corners: tuple[bool, bool]  # whether it starts and ends at a junction
    on_route: bool  # the nearest lane must stay free


def frontages() -> Iterator[Frontage]:
    for column, row in product(range(3), repeat=2):
        corners = _corners(*_block(column, row))
        faces_road = [row > 0, column < 2, row < 2, column > 0]
        for side in np.flatnonzero(faces_road):
            x, y = corners[side]
            pose = pose_at(x, y, 0, side * np.pi / 2)
            length = float(np.linalg.norm(corners[(side + 1) % 4] - corners[side]))
            ends = faces_road[side - 1], faces_road[(side + 1) % 4]
            if not all(ends):
                pose, length = pose @ pose_at(0 if ends[0] else length - SIDE_STREET, 0), SIDE_STREET
            yield Frontage(pose, length, ends, all(ends) and (column, row) != (1, 1))


def route() -> Array:
    """Points about 1 m apart, counter-clockwise round the block in the right-hand lane."""
    return _lane(LANE / 2, _TURN_RADIUS)


def oncoming_route() -> Array:
    """Likewise, clockwise in the lane beside the block."""
    return _lane(-LANE / 2, _TIGHT_RADIUS)[::-1]


def walk(length: float, near: float, far: float) -> Array:
    """A loop in a frontage's frame: along +x at `near` from the kerb, and back at `far`."""
    ends = _rounded((4, near, length - 4, far), 0.499 * (far - near), 0, KERB_HEIGHT, 12)
    return _evenly(np.vstack([ends, ends[:1]]), 0.3)


def _lane(out: float, radius: float) -> Array:
    loop = _rounded((_XS[0] - out, _YS[0] - out, _XS[1] + out, _YS[1] + out), radius, 0, 0, 90)
    start = [(0, _YS[0] - out, 0)]
    line = _evenly(np.concatenate([start, np.roll(loop, -90, axis=0), start]), 1)
    smooth = gaussian_filter1d(line, _STEERING, axis=0, mode="wrap").round(9)
    return _evenly(np.vstack([smooth, smooth[:1]]), 1)


def _evenly(loop: Array, gap: float) -> Array:
    along = np.concatenate([[0], np.cumsum(np.linalg.norm(np.diff(loop, axis=0), axis=1))])
    steps = np.linspace(0, along[-1], round(along[-1] / gap), endpoint=False)
    return np.column_stack([np.interp(steps, along, axis) for axis in loop.T])


def surfaces() -> dict[str, Mesh]:
    """The road, its markings, the kerbs, the pavements and the ground, in the world's frame."""
    road, kerb, pavement, ground = Sketch(), Sketch(), Sketch(), Sketch()
    reach = HALF_ROAD + _KERB_RADIUS / 3  # under the pavement, to fill the rounded corners
    for y in _YS:
        road.add(rectangle(_X_EDGES[0], y - reach, _X_EDGES[3], y + reach), "asphalt")
    for x, row in product(_XS, range(3)):
        y0, y1 = _span(_Y_EDGES, row, reach)
        road.add(rectangle(x - reach, y0, x + reach, y1), "asphalt")
    for column, row in product(range(3), repeat=2):
        steps = [(0, 0), (0.02, KERB_HEIGHT), (_KERB_WIDTH, KERB_HEIGHT), (PAVEMENT, KERB_HEIGHT)]
        rings = np.array([_rounded(_block(column, row), _KERB_RADIUS, inset, z, 7) for inset, z in steps])
        kerb.add(quads(loft_quads(rings[:3])), "concrete")
        pavement.add(quads(loft_quads(rings[2:])), "concrete")
        ground.add(fan(rings[3]), "grass")
    sketches = {"road": road, "markings": _markings(), "kerb": kerb, "pavement": pavement, "ground": ground}
    return {name: sketch.mesh() for name, sketch in sketches.items()}


def _span(edges: tuple[float, ...], index: int, margin: float) -> tuple[float, float]:
    return edges[index] + margin * (index > 0), edges[index + 1] - margin * (index < 2)


def _block(column: int, row: int) -> tuple[float, ...]:
    (x0, x1), (y0, y1) = _span(_X_EDGES, column, HALF_ROAD), _span(_Y_EDGES, row, HALF_ROAD)
    return x0, y0, x1, y1


def _corners(x0: float, y0: float, x1: float, y1: float) -> Array:
    return np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)])


def _rounded(bounds: tuple[float, ...], radius: float, inset: float, z: float, count: int) -> Array:
    """A rounded rectangle's outline, counter-clockwise, with `count` points at each corner."""
    centres = _corners(*np.add(bounds, (radius, radius, -radius, -radius)))
    angles = (np.arange(2, 6)[:, None] + np.linspace(0, 1, count)) * np.pi / 2
    x, y = centres.T[:, :, None] + (radius - inset) * np.array([np.cos(angles), np.sin(angles)])
    return points(x, y, z).reshape(-1, 3)


def _markings() -> Sketch:
    sketch = Sketch()
    for x, y, quarter in product(_XS, _YS, range(4)):
        pose = pose_at(x, y, _PAINT, quarter * np.pi / 2)
        room = (_XS[1] - x, _YS[1] - y, x - _XS[0], y - _YS[0])[quarter]
        sketch.add(transform(pose, _junction_arm(room / 2 or 150.0)), "road_paint")
    return sketch


def _junction_arm(length: float) -> Array:
    """The paint on a road that leaves a junction at the origin along +x."""
    stripes = [(9.0, y - 0.25, 12.0, y + 0.25) for y in np.arange(-5.0, 5.1)]
    stop_and_centre = [(13.5, 0.08, 13.9, LANE), (13.5, -0.08, 24.0, 0.08)]
    dashes = [(x - 3, -0.07, x, 0.07) for x in np.arange(length - 2, 29, -7.0)]
    bays = [(17.0, y - 0.06, length, y + 0.06) for y in (-LANE, LANE)]
    shaft = [(18.6, LANE / 2 - 0.09, 21.5, LANE / 2 + 0.09)]
    head = points([17.0, 18.6, 18.6], LANE / 2 + np.array([0, -0.35, 0.35]), 0)[None]
    return np.concatenate([head, *(rectangle(*r) for r in stripes + stop_and_centre + dashes + bays + shaft)])
