"""The names of the frames, and which of the edges between them the simulator publishes."""

from lidar_sim_ros.core.settings import Settings, setting


class FrameSettings(Settings):
    world_frame: str = setting("map", "The frame that the scene is fixed in.", min_length=1)
    odom_frame: str = setting("odom", "Between the world and the base.", min_length=1)
    base_frame: str = setting("base_link", "The vehicle's.", min_length=1)
    sensor_frame: str = setting("lidar", "The frame of the clouds.", min_length=1)
    imu_frame: str = setting("imu", "The IMU's, which lies where the sensor's does.", min_length=1)

    @property
    def prefix(self) -> str:
        """What the sensor's frame has up to its last slash. Frames that are named here start with it."""
        return "".join(self.sensor_frame.rpartition("/")[:2])


class EdgeSettings(Settings):
    publish_map_tf: bool = setting(True, "Publish world to odom; false when SLAM or a localiser does.")
    publish_odom_tf: bool = setting(True, "Publish odom to base; false when your odometry does.")
    publish_mount_tf: bool = setting(True, "Publish base to sensor; false when robot_state_publisher does.")
