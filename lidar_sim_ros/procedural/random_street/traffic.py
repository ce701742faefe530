"""Vehicles and cyclists on the road. All on one loop keep one speed, and so their distances."""

from dataclasses import replace

import numpy as np

from lidar_sim_ros.procedural.random_street.ground import STEP, Ground
from lidar_sim_ros.procedural.random_street.plan import Plan
from lidar_sim_ros.procedural.random_street.props import Prop, Props
from lidar_sim_ros.procedural.street.kit import pick
from lidar_sim_ros.scene.paths import MotionPath

_VEHICLES = ("car",) * 22 + ("truck", "truck", "bus") + ("cyclist",) * 6


class Loop:
    """Up the right side from x = 0, and back on the left. It turns beyond the ends of the drive."""

    def __init__(self, ground: Ground, offset: float, speed: float) -> None:
        x, speed = ground.x[2:-2], max(speed, 1e-3)
        turn = np.linspace(0, np.pi, 7)[1:-1]
        places = np.c_[
            np.r_[x, x[-1] + STEP * np.sin(turn), x[::-1], x[0] - STEP * np.sin(turn)],
            offset * np.r_[-np.ones(len(x)), -np.cos(turn), np.ones(len(x)), np.cos(turn)],
            np.r_[0 * x, turn, 0 * x + np.pi, np.pi + turn],
        ]
        places = np.roll(places, -np.abs(x).argmin(), axis=0)
        along, across, yaw = np.vstack([places, places[:1]]).T
        rows = ground.stand(along, across, yaw, True)
        metres = np.r_[0, np.linalg.norm(np.diff(rows[:, :3], axis=0), axis=1).cumsum()]
        self.length, self._speed = float(metres[-1]), speed
        self._path = MotionPath.through_poses(metres / speed, rows, loop=True)

    def from_metres(self, metres: float) -> MotionPath:
        return replace(self._path, start=metres / self._speed)


def add_traffic(props: Props, plan: Plan, ground: Ground, speed: float, *, alone: bool) -> MotionPath:
    """Returns the way of the sensor's own vehicle. The others leave it a gap, or if `alone` its lane."""
    rng, own = props.rng, int(props.rng.integers(plan.lanes))
    loops = [
        Loop(ground, plan.lane_middle(lane), speed if lane == own else rng.uniform(4, 15))
        for lane in range(plan.lanes)
    ]
    for lane, loop in enumerate(loops):
        gap, metres = rng.uniform(12, 130), 4.5
        for sign in (1, -1):
            props.reserve(
                (plan.start + plan.end) / 2, sign * plan.lane_middle(lane), plan.end, 0.95, force=True
            )
        while not (alone and lane == own):
            mesh = props.draw(kind := pick(rng, _VEHICLES))
            length = float(np.ptp(mesh.bounds[:, 0]))
            metres += rng.exponential(gap) + length + 1.5
            if metres > loop.length - 4.5:
                break
            props.placed.append(Prop(kind, mesh, 0, 0, 0, loop.from_metres(metres - length / 2)))
    return loops[own].from_metres(0)
