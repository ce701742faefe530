"""Tells the launch which sensors there are. It cannot read a robot's description itself."""

from lidar_sim_ros.io.messages.scans import cloud_topic, scan_topic
from lidar_sim_ros.io.messages.serialization import topic_name
from lidar_sim_ros.nodes.live_values import SENSORS, LiveValues
from lidar_sim_ros.simulation.scenario import Scenario


def announce(scenario: Scenario) -> None:
    """Every node does, so that the first to start lets rviz2 and the recorder start."""
    sensors = []
    for plan in scenario.sensors:
        output = scenario.output(plan)
        scan = scan_topic(output._replace(extras=output.extras.changed({"laser_scan": True})))
        assert scan
        sensors.append(
            {
                "namespace": topic_name(plan.name),
                "frame": plan.frames.sensor_frame,
                "cloud": cloud_topic(output).name,
                "scan": scan.name,
            }
        )
    LiveValues(SENSORS).write({"robots": [robot.name for robot in scenario.robots], "sensors": sensors})
