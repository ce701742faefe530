# Two robots in the built-in street, with four sensors at different rates.
#     ros2 launch lidar_sim_ros sim.launch.py scenario:=examples/two_robots.yaml
#     lidar-sim run --scenario examples/two_robots.yaml --duration 2 -o two_robots
format: 1
scene: street
weather: haze
point_type: labelled

robots:
  leader:
    robot_description: rover.urdf
    route_start: 12
    speed: 5
    sensors:
      top: {sensor: vlp16}  # at the URDF's link of this name
      rear: {sensor: scanner2d, rate: 15, mount: [-1.3, 0, 0.5, 0, 0, 3.1416]}
  follower:
    robot_description: rover.urdf
    route_start: 4
    speed: 5
    sensors:
      top: {sensor: vlp16, rate: 20}
      front: {sensor: mid360, rate: 5, mount: [1.3, 0, 0.7, 0, 0, 0]}
