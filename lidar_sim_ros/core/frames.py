"""The names of the TF frames, and which of the transforms between them the simulator publishes."""

from lidar_sim_ros.core.settings import Settings, setting

FOOTPRINT = "base_footprint"  # the link on the ground below the base


class FrameSettings(Settings):
    world_frame: str = setting("map", "The TF frame that the scene is fixed in.", min_length=1)
    odom_frame: str = setting("odom", "The TF frame between the world and the robot's base.", min_length=1)
    base_frame: str = setting("base_link", "The TF frame of the robot's base.", min_length=1)
    sensor_frame: str = setting("lidar", "The TF frame of the sensor and its clouds.", min_length=1)
    imu_frame: str = setting(
        "imu", "The TF frame of the IMU, unless the robot's description has one.", min_length=1
    )

    @property
    def prefix(self) -> str:
        """The sensor's frame up to its last slash. The frames of links and objects start with it too."""
        return "".join(self.sensor_frame.rpartition("/")[:2])

    def of_link(self, link: str) -> str:
        """The TF frame of one of the robot's links, whose name may have the prefix already."""
        return link if link == self.base_frame or link.startswith(self.prefix) else self.prefix + link


class EdgeSettings(Settings):
    publish_map_tf: bool = setting(
        True, "Publish the transform from the world to odom. Turn it off when SLAM or a localiser does."
    )
    publish_odom_tf: bool = setting(
        True, "Publish the transform from odom to the base. Turn it off when your own odometry does."
    )
    publish_mount_tf: bool = setting(
        True,
        "Publish the transforms from the base to the sensors and the links. "
        "Turn it off when robot_state_publisher does.",
    )
