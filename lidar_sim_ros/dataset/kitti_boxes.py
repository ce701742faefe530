"""Boxes as KITTI's object benchmark has them: upright, in the camera's frame, a line an object."""

import itertools

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.kernels import kernel
from lidar_sim_ros.core.labels import Label
from lidar_sim_ros.core.poses import TO_CAMERA, poses_from_rows, transform
from lidar_sim_ros.core.scan import Scan
from lidar_sim_ros.dataset.camera import HEIGHT, PROJECTION, WIDTH, matrix_text
from lidar_sim_ros.io.messages.boxes import boxes_in
from lidar_sim_ros.scene.scene import Scene
from lidar_sim_ros.sensor.head import wrapped

_TYPES = {
    Label.CAR: "Car",
    Label.BUS: "Truck",
    Label.TRUCK: "Truck",
    Label.PERSON: "Pedestrian",
    Label.BICYCLIST: "Cyclist",
}
_ENTRIES = {f"P{k}": PROJECTION for k in range(4)}
_ENTRIES |= {"R0_rect": np.eye(3), "Tr_velo_to_cam": TO_CAMERA, "Tr_imu_to_velo": np.eye(4)}
CALIBRATION = "".join(f"{name}: {matrix_text(matrix)}\n" for name, matrix in _ENTRIES.items())
_CORNERS = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
PARTLY, LARGELY = 0.15, 0.5  # hidden shares at which the occlusion levels 1 and 2 start
PROBES = 12_000  # about this many rays measure them


def box_lines(scan: Scan, scene: Scene) -> str:
    """For the objects that have at least one point."""
    _, label, item = scan.truth()
    boxes = boxes_in(scan, scene, item[np.isfinite(scan.echoes.range) & (label != Label.GHOST)])
    if not boxes:
        return ""
    poses, size = (
        poses_from_rows(np.array([box.pose for box in boxes])),
        np.array([box.size for box in boxes]),
    )
    centre, yaw = poses[:, :3, 3], np.arctan2(poses[:, 1, 0], poses[:, 0, 0])
    is_vehicle = np.array([box.item.label in (Label.CAR, Label.BUS, Label.TRUCK) for box in boxes])
    yaw += np.pi / 2 * (is_vehicle & (size[:, 1] > size[:, 0]))  # some are modelled along y
    upright = poses_from_rows(np.c_[centre, 0 * centre[:, :2], np.sin(yaw / 2), np.cos(yaw / 2)])[:, :3, :3]
    size = np.einsum(
        "nij,nj->ni", np.abs(upright.swapaxes(1, 2) @ poses[:, :3, :3]), size
    )  # holds a tilted one
    picture, truncation = _in_picture(centre[:, None] + (_CORNERS * size[:, None]) @ upright.swapaxes(1, 2))
    hidden = _hidden(scan, centre, yaw, size, np.array([box.item.id for box in boxes]))
    foot, turn = transform(TO_CAMERA, centre - size * (0, 0, 0.5)), wrapped(-yaw - np.pi / 2)
    rows = np.c_[wrapped(turn - np.arctan2(foot[:, 0], foot[:, 2])), picture, size[:, ::-1], foot, turn]
    return "".join(
        f"{_TYPES.get(box.item.label, 'Misc')} {cut:.2f} {level} {' '.join(f'{x:.4f}' for x in row)}\n"  # type: ignore[arg-type]
        for box, cut, level, row in zip(
            boxes, truncation, np.digitize(hidden, (PARTLY, LARGELY)), rows.tolist(), strict=True
        )
    )


def _in_picture(corners: Array) -> tuple[Array, Array]:
    """Left, top, right and bottom in pixels, all 0 out of view; and the share that the picture cuts off."""
    x, y, ahead = transform(TO_CAMERA, corners).transpose(2, 0, 1)
    pixels = np.stack([x, y], 2) / np.maximum(ahead, 0.01)[..., None] * PROJECTION[0, 0] + PROJECTION[:2, 2]
    whole = np.stack([pixels.min(axis=1), pixels.max(axis=1)], 1)
    seen = whole.clip(0, (WIDTH - 1, HEIGHT - 1))
    area, all_of_it = (np.diff(box, axis=1).prod(axis=(1, 2)) for box in (seen, whole))
    area *= ahead.max(axis=1) > 0
    return seen.reshape(-1, 4) * (area > 0)[:, None], 1 - area / all_of_it


def _hidden(scan: Scan, centre: Array, yaw: Array, size: Array, ids: Array) -> Array:
    """Of the rays that reach each object or are stopped on the way to its box, the share that are stopped."""
    some = slice(None, None, len(scan.rays) // PROBES | 1)
    rays = (
        np.ascontiguousarray(x[some]) for x in (scan.rays.direction, scan.hits.range[0], scan.hits.object[0])
    )
    return _hidden_shares(*rays, np.c_[centre, np.cos(yaw), np.sin(yaw), size / 2], ids)


@kernel
def _hidden_shares(direction: Array, metres: Array, item: Array, boxes: Array, ids: Array) -> Array:
    shares = np.zeros(len(ids))
    for k in range(len(ids)):
        x, y, z, cos, sin, a, b, c = boxes[k]
        past = x * x + y * y + z * z - a * a - b * b - c * c
        reach, stopped, reached = np.sqrt(past) if past > 0 else -np.inf, 0, 0  # where rays graze its ball
        for ray in range(len(metres)):
            u, v, w = direction[ray, 0], direction[ray, 1], direction[ray, 2]
            if u * x + v * y + w * z > reach:
                enter, leave = -np.inf, np.inf
                for middle, along, half in (
                    (cos * x + sin * y, cos * u + sin * v, a),
                    (cos * y - sin * x, cos * v - sin * u, b),
                    (z, np.float64(w), c),
                ):
                    enter, leave = (
                        max(enter, middle / along - abs(half / along)),
                        min(leave, middle / along + abs(half / along)),
                    )
                stopped += (enter < leave) & (metres[ray] < enter - 0.3)  # not by the ground at its foot
                reached += item[ray] == ids[k]
        shares[k] = stopped / max(stopped + reached, 1)
    return shares
