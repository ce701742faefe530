"""Scan a running MuJoCo: it moves the bodies, and the simulator casts the rays. Needs the extra `mujoco`."""

from pathlib import Path

import mujoco
import numpy as np

from lidar_sim_ros import Scene, Sensor, Simulator, pose_from_rpy

FILE = Path(__file__).with_name("falling_box.xml")
model = mujoco.MjModel.from_xml_path(str(FILE))
data = mujoco.MjData(model)
scene = Scene.load(FILE)  # each body is an object of the same name
sensor = Sensor.preset("os1")
simulator = Simulator(scene, sensor)
bodies = [data.body(index) for index in range(1, model.nbody) if model.body(index).name in scene.objects]

for _ in range(15):
    mujoco.mj_forward(model, data)
    for body in bodies:
        pose = np.eye(4)
        pose[:3, :3] = body.xmat.reshape(3, 3)
        pose[:3, 3] = body.xpos
        twist = np.zeros(6)  # angular, then linear
        mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_XBODY, body.id, twist, 0)
        scene.move(body.name, pose, velocity=twist[3:], angular_velocity=twist[:3])
    points = simulator.scan(pose_from_rpy(z=1)).points()
    print(f"at {data.time:.1f} s the highest point is at {points[:, 2].max() + 1:.2f} m")
    mujoco.mj_step(model, data, round(sensor.datasheet.period / model.opt.timestep))
