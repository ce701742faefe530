"""Tells the launch which sensors there are. It cannot read a robot's description itself."""

from lidar_sim_ros.io.clouds.sweep import SensorOutput
from lidar_sim_ros.io.messages.scans import cloud_topic, scan_topic
from lidar_sim_ros.io.messages.serialization import topic_name
from lidar_sim_ros.nodes.live_values import SENSORS, LiveValues
from lidar_sim_ros.nodes.rviz_view import ShownSensor
from lidar_sim_ros.simulation.scenario import Scenario


def announce(scenario: Scenario) -> None:
    """Lets rviz2 and the recorder start. It is for the last stage, which alone has the outputs' settings."""
    sensors = [_shown(scenario.output(plan))._asdict() for plan in scenario.sensors]
    LiveValues(SENSORS).write({"robots": [robot.name for robot in scenario.robots], "sensors": sensors})


def _shown(output: SensorOutput) -> ShownSensor:
    scan = scan_topic(output)
    return ShownSensor(
        namespace=topic_name(output.name),
        frame=output.frames.sensor_frame,
        cloud=cloud_topic(output).name,
        scan=scan.name if scan else "",
        channel="reflectivity" if output.layout.is_ouster else "intensity",
        max_range=output.sensor.datasheet.max_range,
        is_planar=output.sensor.rays.shape[0] == 1,
        has_images=output.extras.images,
    )
