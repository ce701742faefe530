# ros2 launch lidar_sim_ros sim.launch.py scene:=examples/crossing.yaml
format: 1
objects:
  - {name: road, shape: box, scale: [120, 120, 0.2], pose: [0, 0, -0.1, 0, 0, 0]}
  - {name: glass_kiosk, shape: box, scale: [3, 3, 2.5], pose: [12, 6, 1.25, 0, 0, 0], class: building}
  - name: van
    shape: box
    scale: [5, 2, 2.2]
    pose: [0, 0, 1.1, 0, 0, 0]
    path: {waypoints: [[20, -25, 0], [20, 25, 0], [35, 0, 0]], speed: 8, loop: true}
sensor:
  waypoints: [[-10, 0, 1.7], [14, 0, 1.7]]
  speed: 4
  ramp: 2
