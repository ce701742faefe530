"""A Simulation's true motion, for a bag or for live topics."""

from collections.abc import Collection

from lidar_sim_ros.core.frames import FrameSettings
from lidar_sim_ros.io.messages.ground_truth import GroundTruth, Vehicle
from lidar_sim_ros.simulation.simulation import Simulation


def ground_truth(
    simulation: Simulation, frames: FrameSettings, external: Collection[str] = ()
) -> GroundTruth:
    """`external` names the robots that other nodes move. Only a scenario's mounts are published for those."""
    vehicles = [
        Vehicle(name, None if name in external else robot.motion, robot.frames, robot.edges, robot.mounts)
        for name, robot in simulation.robots.items()
        if name or name not in external
    ]
    return GroundTruth(simulation.scene, vehicles, frames, simulation.loop.timetable)
