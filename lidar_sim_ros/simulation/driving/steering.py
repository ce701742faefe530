"""A robot's base: it follows its path until it is put somewhere or given a command, and then it drives."""

import logging
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.contacts import Contact
from lidar_sim_ros.scene.body import Body
from lidar_sim_ros.scene.motion import Trajectory, still, velocities_at
from lidar_sim_ros.simulation.driving import placing
from lidar_sim_ros.simulation.driving.chassis import Chassis, build_chassis
from lidar_sim_ros.simulation.driving.collisions import NONE
from lidar_sim_ros.simulation.driving.options import Drive
from lidar_sim_ros.simulation.driving.stepping import CONTACT, KNOT, OBSTACLE, Command, integrate
from lidar_sim_ros.simulation.driving.surroundings import (
    Neighbourhood,
    Obstacles,
    Placed,
    Surroundings,
    box_round,
    collect,
    overlaps,
)
from lidar_sim_ros.simulation.driving.track import Track, knot_after

_log = logging.getLogger(__name__)
DELAY = 0.005  # seconds until a command acts: the IMU's last sample has looked this far ahead
BOUNCE = round(0.25 / KNOT)  # knots apart from an object, after which touching it is a new contact
_AXES = {"differential": (1, 0, 0, 0, 0, 1), "holonomic": (1, 1, 0, 0, 0, 1), "flying": (1, 1, 1, 1, 1, 1)}
_OFF_THE_GROUND = [2, 3, 4]  # of a twist's numbers
_STOP = np.zeros(6)


class _Order(NamedTuple):
    knot: int  # from which on it holds
    twist: Array
    flies: bool


class Steering:
    """A trajectory, which is integrated as far as it is asked for.

    Args:
        surroundings: The scene.
        advance: Integrates all robots up to a knot.

    Attributes:
        drive: The settings.
        body: The robot's description, if it has one.
        top: The height of its highest sensor above the base, in metres.
        track: Its knots, once it drives.
        contacts: All that have been found so far, some perhaps a little ahead of the clock.
    """

    def __init__(self, surroundings: Surroundings, advance: Callable[[int], None]) -> None:
        self.drive = Drive()
        self.body: Body | None = None
        self.top = 0.0
        self.contacts: list[Contact] = []
        self._surroundings = surroundings
        self._neighbourhood = Neighbourhood(surroundings)
        self._advance = advance
        self._built_for: tuple = ()
        self._has_warned = False
        self.follow(still(np.eye(4)))

    def follow(self, path: Trajectory) -> None:
        """Replace the whole trajectory, its past too, so that no sweep is smeared across a jump."""
        self._path = path
        self.track: Track | None = None
        self._orders: list[_Order] = []
        self._touched: dict[str, int] = {}  # the last knot at which it touched each object

    def put(self, pose: Array, twist: Array, now: float, *, anywhere_near: bool = False) -> None:
        """Start afresh from a 4x4 pose, with a steady twist. A described robot that cannot fly is set down.

        With `anywhere_near`, it steps aside from obstacles too.
        """
        flies = self._flies(twist, before=False)
        if self.body and (anywhere_near or not flies):
            chassis = self._chassis(self.body.clearance, flies=False)
            set_down = placing.set_down_nearby if anywhere_near else placing.set_down
            pose = set_down(chassis, self._surroundings, pose, self.body.clearance)
        self.follow(still(pose))
        if self.body or twist.any():
            self._take_over(now, pose, self._allowed(twist, flies), flies, stands=bool(self.body))

    def command(self, twist: Array, now: float) -> None:
        """From DELAY after `now`, in seconds, steer towards six velocities in the base's own axes.

        The fleet must then forget what it has integrated beyond that time.
        """
        knot = knot_after(now + DELAY)
        self._advance(knot)
        if not self.track:
            pose = self._path(knot * KNOT)
            current = (np.array(velocities_at(self._path, knot * KNOT)) @ pose[:3, :3]).ravel()
            flies = self._flies(twist, before=pose[2, 2] < math.cos(math.radians(self.drive.max_slope)))
            self._take_over(knot * KNOT, pose, current * self._axes(flies), flies)
        before = self._order_at(knot - 1)
        flies = self._flies(twist, before=self._order_at(knot).flies)
        self._orders = [before, _Order(knot, self._allowed(twist, flies), flies)]
        if self.drive.command_timeout:
            self._orders.append(_Order(knot + max(knot_after(self.drive.command_timeout), 1), _STOP, flies))

    def __call__(self, seconds: ArrayLike) -> Array:
        if not self.track:
            return self._path(seconds)
        times = np.asarray(seconds, float)
        flat = times.ravel()
        if len(flat):
            self._advance(knot_after(flat.max()))
        poses = self.track(flat)
        is_earlier = flat < self.track.start * KNOT
        if is_earlier.any():
            poses[is_earlier] = self._path(flat[is_earlier])
        return poses.reshape(*times.shape, 4, 4)

    def as_obstacle(self, name: str, knot: int) -> Placed | None:
        """Its solids where they are at a knot, or will be if it drives on."""
        if not self.body:
            return None
        if self.track and knot >= self.track.start:
            return Placed(name, self.body.collision_mesh, self.track.foreseen(knot))
        return Placed(name, self.body.collision_mesh, self._path(knot * KNOT))

    def moving_nearby(self, knot: int, robots: list[Placed]) -> list[Placed]:
        """Of these robots and of the objects that have paths, those that it could reach by a knot."""
        assert self.track
        box = box_round(self.track.position, self._reach(self.track, knot))
        return self._surroundings.moving(box, knot * KNOT) + [each for each in robots if overlaps(each, box)]

    def step(self, until: int, moving: list[Placed]) -> None:
        """Integrate up to a knot. The `moving` things stand meanwhile."""
        track = self.track
        assert track
        while track.end < until:
            end = min([until, *(later.knot for later in self._orders if later.knot > track.end)])
            self._integrate(track, end, moving)

    def cut(self, knot: int) -> None:
        """Forget what was integrated beyond a knot."""
        if self.track:
            self.track.cut(knot)
            while self.contacts and knot_after(self.contacts[-1].time) > self.track.end:
                self._touched.pop(self.contacts.pop().object, None)

    def _order_at(self, knot: int) -> _Order:
        return next((order for order in reversed(self._orders) if order.knot <= knot), self._orders[0])

    def _reach(self, track: Track, until: int) -> float:
        """Metres from the footprint's present origin within which the robot stays up to a knot."""
        chassis = self._chassis(track.height, self._order_at(track.end).flies)
        speed = max(
            math.hypot(*twist[:3]) for twist in (track.twist, *(order.twist for order in self._orders))
        )
        return chassis.reach + speed * KNOT * (until - track.end + 1) + 0.1

    def _integrate(self, track: Track, end: int, moving: list[Placed]) -> None:
        order = self._order_at(track.end)
        chassis = self._chassis(track.height, order.flies)
        reach = self._reach(track, end)
        obstacles = self._neighbourhood.round(track.position, reach)
        first_moving = len(obstacles.triangles)
        if moving:
            obstacles = obstacles.joined(collect(moving, box_round(track.position, reach)))
        limits = self.drive.max_acceleration or math.inf, self.drive.max_turn_acceleration or math.inf
        first = track.end
        knots = track.extend(end)
        if integrate(chassis, Command(order.twist, *limits), obstacles.triangles, first_moving, knots):
            self._note_contacts(first + 1, knots[1:], obstacles)

    def _note_contacts(self, first: int, knots: Array, obstacles: Obstacles) -> None:
        for number, knot in enumerate(knots, first):
            if knot[OBSTACLE] == NONE:
                continue
            name = obstacles.name_of(int(knot[OBSTACLE]))
            if number - self._touched.get(name, -math.inf) > BOUNCE:
                position, normal = knot[CONTACT : CONTACT + 6].reshape(2, 3).copy()
                self.contacts.append(Contact(number * KNOT, name, position, normal, float(knot[CONTACT + 6])))
            self._touched[name] = number

    def _take_over(
        self, seconds: float, pose: Array, twist: Array, flies: bool, *, stands: bool = False
    ) -> None:
        """A base that is above the ground, as a bare sensor is, keeps that height over it."""
        height = self.body.clearance if self.body else 0.0
        if not (flies or stands):
            height = placing.riding_height(self._chassis(height, flies), self._surroundings, pose, height)
        self.track = Track(seconds, pose, twist, height)
        self._orders = [_Order(self.track.start, twist, flies)]

    def _chassis(self, height: float, flies: bool) -> Chassis:
        inputs = self.body, self.drive, height, self.top, flies
        if inputs != self._built_for:
            self._built_for = inputs
            self._built = build_chassis(self.body, self.drive, height=height, top=self.top, flies=flies)
        return self._built

    @property
    def _kind(self) -> str:
        """Empty if it is up to the commands whether the robot flies."""
        if self.drive.drive != "auto":
            return self.drive.drive
        return (self.body.model.drive or ("holonomic" if self.body.wheels else "")) if self.body else ""

    def _flies(self, twist: Array, *, before: bool) -> bool:
        return self._kind == "flying" if self._kind else bool(before or twist[_OFF_THE_GROUND].any())

    def _axes(self, flies: bool) -> Array:
        return np.array(_AXES["flying" if flies else self._kind or "holonomic"], float)

    def _allowed(self, twist: Array, flies: bool) -> Array:
        """The part of a command that this base can follow, within its limits."""
        allowed = twist * self._axes(flies)
        if np.abs(allowed - twist).max() > 1e-6 and not self._has_warned:
            self._has_warned = True
            _log.warning("a %s base ignores a part of its command: `drive` chooses another kind", self._kind)
        for part, limit in zip(
            allowed.reshape(2, 3), (self.drive.max_speed, self.drive.max_turn_rate), strict=True
        ):
            if limit and np.linalg.norm(part) > limit:
                part *= limit / np.linalg.norm(part)
        return allowed
