"""Drives all of a world's robots in step, so that each stops at the others."""

import numpy as np

from lidar_sim_ros.scene.objects import SceneObject
from lidar_sim_ros.scene.primitives import plane
from lidar_sim_ros.scene.scene import Scene
from lidar_sim_ros.simulation.driving.steering import Steering
from lidar_sim_ros.simulation.driving.stepping import KNOT
from lidar_sim_ros.simulation.driving.surroundings import Placed, Surroundings
from lidar_sim_ros.simulation.driving.track import knot_after

ROUND = 5  # knots that are integrated at once, unless something moves near a robot


class Fleet:
    """A pose depends only on the commands, the edits and their times, so all front ends agree."""

    def __init__(self, scene: Scene) -> None:
        self.surroundings = Surroundings(scene)
        self._robots: dict[str, Steering] = {}

    def add(self, name: str) -> Steering:
        self._robots[name] = Steering(self.surroundings, self._advance)
        return self._robots[name]

    def remove(self, name: str) -> None:
        del self._robots[name]

    def catch_up(self, seconds: float) -> None:
        """Integrate up to that time, so that no later edit changes what went before."""
        self._advance(knot_after(seconds))

    def stand_until(self, seconds: float) -> None:
        """Leave out the driving up to that time, as when another's clock has leapt ahead."""
        for steering in self._robots.values():
            if steering.track:
                steering.track.stand_until(knot_after(seconds))

    def forget_after(self, seconds: float) -> None:
        """Call it after a command or an edit. Robots are integrated a little ahead of the clock."""
        for steering in self._robots.values():
            steering.cut(knot_after(seconds))

    def _advance(self, knot: int) -> None:
        tracks = {name: steering.track for name, steering in self._robots.items() if steering.track}
        if all(track.end >= knot for track in tracks.values()):
            return
        self.surroundings.refresh()
        while (done := min(track.end for track in tracks.values())) < knot:
            until = (done // ROUND + 1) * ROUND
            is_crowded = any(self._moving_near(name, until) for name in tracks)
            for name in tracks:
                if is_crowded:
                    self._robots[name].step(done + 1, self._moving_near(name, done + 1))
                else:
                    self._robots[name].step(until, [])

    def _moving_near(self, own: str, knot: int) -> list[Placed]:
        names = (name for name in self._robots if name != own and name not in self.surroundings.ignored)
        others = [placed for name in names if (placed := self._robots[name].as_obstacle(name, knot))]
        if not (others or self.surroundings.has_traffic):
            return []
        return self._robots[own].moving_nearby(knot, others)


def compile_driving() -> None:
    """Compile the kernels now, and not at the first command."""
    steering = Fleet(Scene([SceneObject("floor", 0, plane((1, 1)))])).add("")
    steering.command(np.zeros(6), 0)
    steering(ROUND * KNOT)
