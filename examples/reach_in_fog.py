"""How many points still come from cars as the fog thickens."""

import numpy as np

from lidar_sim_ros import Label, Scene, Sensor, Simulator, Weather, pose_from_rpy

simulator = Simulator(Scene.street(), Sensor.preset("vlp32c"))
for visibility in (np.inf, 200, 50, 20):
    simulator.weather = Weather(visibility=visibility)
    scan = simulator.scan(pose_from_rpy(z=1.73))
    _, label, _ = scan.truth()
    on_cars = scan.echoes.range[np.isfinite(scan.echoes.range) & (label == Label.CAR)]
    print(f"visibility {visibility} m: {len(on_cars)} points on cars, the farthest at {on_cars.max():.0f} m")
