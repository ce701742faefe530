"""The errors of a robot's odometry and of its IMU. The ground truth has none of them."""

from lidar_sim_ros.core.settings import Pose, Settings, Vector, setting


class OdometrySettings(Settings):
    publish_odom: bool = setting(True, "Publish the wheel odometry on the topic `odom`.")
    odometry_distance_error: float = setting(
        0.0, "The fraction by which the odometry overstates every distance.", gt=-1, le=1
    )
    odometry_turn_error: float = setting(
        0.0, "The fraction by which the odometry overstates every turn.", gt=-1, le=1
    )
    odometry_noise: float = setting(
        0.0,
        "The standard deviation of the odometry's random drift after one metre or one radian, in metres and "
        "in radians. It grows with the root of the distance.",
        ge=0,
        le=1,
    )

    @property
    def drifts(self) -> bool:
        return bool(self.odometry_distance_error or self.odometry_turn_error or self.odometry_noise)


class ImuSettings(Settings):
    imu_mount: Pose | None = setting(
        None,
        "The IMU's pose on the base, as x y z roll pitch yaw in metres and radians. Unset, it is at the link "
        "`imu_frame`, or else the description's IMU, or else the first sensor.",
    )
    gyro_noise: float | None = setting(
        None,
        "The standard deviation of each angular velocity, in rad/s. Unset, the description's, or 0.",
        ge=0,
    )
    accelerometer_noise: float | None = setting(
        None,
        "The standard deviation of each acceleration, in m/s^2. Unset, the description's, or 0.",
        ge=0,
    )
    gyro_bias: Vector | None = setting(None, "What the IMU adds to its angular velocity: x y z in rad/s.")
    accelerometer_bias: Vector | None = setting(None, "What it adds to its acceleration: x y z in m/s^2.")
