# Every parameter of lidar_sim_ros, at its default. Copy this file, change what you need, and run
#     ros2 launch lidar_sim_ros sim.launch.py params_file:=my_params.yaml
# An empty text means unset. A value that you leave at its default gives way to a scenario or a config.
# Made by docs/make_reference.py.
/**:
  ros__parameters:
    # Follow the /clock of another node.
    use_sim_time: false
    # A YAML file of settings, or a preset: huang2023. Settings given one by one win.
    config: ''

    # ---- The run: every node
    # A scenario file, which describes several robots and sensors in one world.
    scenario: ''
    # The simulated seconds after which the run ends; 0 for no end. It must be at least 0 and at most
    # 10,000,000.
    duration: 0.0

    # ---- Scene and path: scene_publisher
    # The world: a scene file, a mesh, an SDF world or model, or the built-in `street`.
    scene: street
    # Chooses the built-in street's buildings, cars and people. It must be at least 0.
    street_seed: 0
    # Comma-separated objects to leave out of the scene, such as your robot's copy or a missing model.
    left_out: ''
    # Move the objects that have paths; false leaves them where they start.
    traffic: true
    # Start the sensor at rest at x y z roll pitch yaw, in metres and radians, instead of on a path.
    pose: ''
    # A file of poses for the sensor to follow: TUM, EuRoC, KITTI, or a table with titles.
    trajectory: ''
    # The speed of the drive round the street, in m/s. It must be at least 0 and at most 100.
    speed: 8.0
    # The seconds in which the drive gathers its speed from rest. It must be at least 0 and at most 1,000.
    ramp: 0.0
    # The sensor's height above the street, in metres. It must be over 0 and at most 1,000.
    height: 1.73
    # The sensor's pose on the robot's base, as x y z roll pitch yaw in metres and radians. Unset, the robot's
    # URDF or `height` gives it.
    mount: ''
    # Move the robot, and publish its TF, odometry and IMU. Turn it off when your own nodes do.
    publish_tf: true
    # Comma-separated objects that follow the TF frames of their own names.
    tracked: ''
    # Publish the transform from the world to odom. Turn it off when SLAM or a localiser does.
    publish_map_tf: true
    # Publish the transform from odom to the base. Turn it off when your own odometry does.
    publish_odom_tf: true
    # Publish the transform from the base to the sensor. Turn it off when robot_state_publisher does.
    publish_mount_tf: true

    # ---- Clock: every node
    # Publish /clock, which then waits for the simulator, skips no scan, and can be stepped.
    own_clock: false
    # Start that clock only once `ros2 bag record` listens to the clouds and TF; `record` sets this.
    wait_for_recorder: false

    # ---- Pace: scene_publisher, changeable live
    # With `own_clock`, the most simulated seconds to run in a real one; 0 for no limit. It must be at least
    # 0.
    real_time_factor: 1.0
    # With `own_clock`, stop the clock until it is stepped.
    paused: false

    # ---- Sensor: every node
    # The sensor: a preset, a grid such as 64x2048, a sensor file or a vendor's calibration.
    sensor: hdl64e
    # Sweeps a second; unset, the sensor's own rate. It must be at least 0.1 and at most 100.
    rate: ''
    # Keep the azimuths from the first, counter-clockwise, to the second, in degrees; 0 is ahead.
    field_of_view: ''
    # Fixes every random draw, so that a run can be repeated. It must be at least 0.
    seed: 0
    # The number of threads to use; 0 for all cores. It never changes a result. It must be at least 0 and at
    # most 1,024.
    threads: 0
    # A YAML file that changes or adds materials.
    materials: ''

    # ---- Device: raycaster, whose scans the later stages follow
    # Compute on the CPU or on a CUDA GPU; `auto` takes a GPU if one works. One of auto, cpu, cuda.
    device: auto

    # ---- Frames, pose and robot
    # The TF frame that the scene is fixed in.
    world_frame: map
    # The TF frame between the world and the robot's base.
    odom_frame: odom
    # The TF frame of the robot's base.
    base_frame: base_link
    # The TF frame of the sensor and its clouds.
    sensor_frame: lidar
    # The TF frame of the IMU, which sits where the sensor does.
    imu_frame: imu
    # An Odometry topic with the robot's true pose; empty to take the pose from TF.
    odometry_topic: ''
    # The MarkerArray topic that carries the scene.
    scene_topic: scene
    # Comma-separated marker namespaces that rays pass through.
    ignore_namespaces: ''
    # The robot's body, which blocks rays: a URDF file, its XML, or robot_state_publisher's topic.
    robot_description: ''

    # ---- Optics: raycaster, changeable live
    # Rays cast for each beam. More give mixed edge points and partial hits, and cost as many casts. One of 1,
    # 5, 9.
    beam_rays: 1
    # Let beams pass through glass, and be mirrored by it.
    glass: false

    # ---- Weather and physics: attenuation_noise, changeable live
    # A preset for `visibility`, `rain`, `snow` and `wetness`; `custom` leaves them as they are. One of clear,
    # haze, fog, dense_fog, drizzle, rain, heavy_rain, snow, heavy_snow, wet, custom.
    weather: clear
    # Meteorological optical range in fog or haze, in metres; inf for none. It must be at least 1. Unset,
    # `weather` gives it.
    visibility: ''
    # Rainfall in mm/h. It must be at least 0 and at most 500. Unset, `weather` gives it.
    rain: ''
    # Snowfall in mm/h of water. It must be at least 0 and at most 100. Unset, `weather` gives it.
    snow: ''
    # How full of water the ground's texture is. Rain raises it. It must be at least 0 and at most 1. Unset,
    # `weather` gives it.
    wetness: ''
    # Standard deviation of visibility from ray to ray, as a share of it. It must be at least 0 and under
    # 0.49.
    visibility_spread: 0.1
    # Standard deviation of the logarithm of the fog's density. It must be at least 0 and at most 1.
    patchiness: 0.15
    # The speed at which fog drifts along the world's x, in m/s. It must be at least -50 and at most 50.
    wind: 1.5
    # From visibility to extinction: ln 20 / V with Kim's or Kruse's wavelength term, or 3.316 / V. One of
    # kim, kruse, huang.
    law: kim
    # From rainfall to extinction: by the drops' sizes, or one of two published fits. One of drops, linnhoff,
    # goodin.
    rain_law: drops
    # Whose flake sizes a snowfall has. One of kilic, hahner.
    snow_law: kilic
    # Which echo is reported. Dual adds the last to the strongest, or else the next strongest. One of
    # strongest, first, last, dual.
    return_mode: strongest
    # Let fog, drops and flakes give echoes of their own.
    clutter: true
    # The materials' own reflectances, or the much brighter table of Huang et al. One of realistic, huang.
    reflectances: realistic
    # Whether returns thin out around the maximum range, or stop at it as in the paper. One of soft,
    # threshold.
    detection: soft
    # Add the sensor's noise to ranges and round them to its step.
    range_noise: true

    # ---- Ray-drop: ray_drop
    # How the GAN is inverted: in one pass, by pivotal tuning (offline: 1,000 steps a scan), or not. One of
    # live, tuned, none.
    ray_drop: live
    # A ray-drop model file or a training run's folder; empty for the shipped one.
    model: ''
    # Rays that the vehicle blanks: `model` for the training vehicle's, a .png or .npz mask, or empty.
    shadow: ''

    # ---- Layout: ray_drop, changeable live
    # The cloud's fields: ours, ours with each point's truth, or a driver's. One of xyzirt, labelled, truth,
    # velodyne, ouster, ouster_ring8, hesai, livox, autoware, nebula.
    point_type: xyzirt
    # Keep the grid, with NaN for misses. Unset, only `velodyne` and `ouster` do, as their drivers.
    organized: ''
    # Give Ouster clouds in the turned frame `os_lidar`, as the driver does.
    os_lidar: true

    # ---- Further outputs: ray_drop
    # Also publish the most level beam as a LaserScan on `scan`. Unset, only a planar scanner does.
    laser_scan: ''
    # Also publish `range_image` and `intensity_image`.
    images: false
    # Also send a Velodyne's UDP packets.
    packets: false
    # Where they go.
    udp_address: 127.0.0.1:2368

    # ---- Other people's clouds
    # A recorded cloud gets the weather only; an ideal simulator's gets noise and ray-drop too. One of
    # recorded, ideal.
    source: recorded
    # The intensity that means 100% reflectance; unset, the data must tell it. It must be over 0.
    intensity_scale: ''
