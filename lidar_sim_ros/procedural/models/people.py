"""Pedestrians, standing or in mid-stride, and bicycles with and without a rider."""

import numpy as np

from lidar_sim_ros.procedural.draws import Random, pick
from lidar_sim_ros.procedural.models.sketch import Sketch, wheel_shape
from lidar_sim_ros.scene.mesh import Mesh
from lidar_sim_ros.scene.surfaces import revolve

# (radius, z) profiles of a person 1.75 m tall.
_TORSO = [(0, 0.84), (0.18, 0.88), (0.165, 1.1), (0.2, 1.36), (0.215, 1.45), (0, 1.5)]
_FACE = [(0.05, 1.46), (0.05, 1.53), (0.085, 1.58), (0.095, 1.67)]
_HAIR = [(0.095, 1.67), (0.075, 1.73), (0, 1.755)]
_SIDES = (1, -1)  # the sign of y on the left and on the right


def pedestrian(rng: Random) -> Mesh:
    sketch = Sketch()
    coat = pick(rng, ("clothing", "clothing", "clothing_dark"))
    trousers = pick(rng, ("clothing", "clothing_dark", "clothing_dark"))
    sketch.add(revolve(_TORSO, 8) * (0.65, 1, 1), coat)
    sketch.add(revolve(_FACE, 8) * (1.05, 0.88, 1), "skin")
    sketch.add(revolve(_HAIR, 8) * (1.05, 0.88, 1), "clothing_dark")
    stride = pick(rng, (-1, 1)) * rng.uniform(0.02, 0.34)
    for side in _SIDES:
        _leg(sketch, side, side * stride, trousers)
        _arm(sketch, side, side * stride, coat)
    if rng.random() < 0.3:
        sketch.box((-0.27, -0.14, 1.02), (-0.09, 0.14, 1.4), "clothing_dark")  # backpack
    girth = rng.uniform(0.95, 1.15)
    return sketch.mesh().scaled(rng.uniform(0.9, 1.07) * np.array([girth, girth, 1]))


def _leg(sketch: Sketch, side: int, step: float, trousers: str) -> None:
    """A leg whose foot is `step` metres ahead of the hip."""
    hip = (0, side * 0.09, 0.93)
    knee = (0.04 + step * 0.55, side * 0.095, 0.5)
    ankle = (step, side * 0.1, 0.05)
    sketch.tube(hip, knee, (0.09, 0.062), trousers)
    sketch.tube(knee, ankle, (0.062, 0.045), trousers)
    sketch.box((step - 0.07, side * 0.1 - 0.05, 0), (step + 0.19, side * 0.1 + 0.05, 0.07), "rubber")


def _arm(sketch: Sketch, side: int, step: float, coat: str) -> None:
    """An arm that swings against the `step` of the leg on its side."""
    shoulder = (0, side * 0.15, 1.42)
    elbow = np.array([-0.02 - step * 0.35, side * 0.25, 1.13])
    forearm = np.array([0.07 - step * 0.35, 0, -0.23])
    sketch.tube(shoulder, elbow, (0.055, 0.045), coat, sides=5)
    sketch.tube(elbow, elbow + forearm, (0.045, 0.035), coat, sides=5)
    sketch.tube(elbow + forearm, elbow + 1.55 * forearm, (0.038, 0.015), "skin", sides=4)


def bicycle(rng: Random) -> Mesh:
    return _bicycle().mesh().scaled(rng.uniform(0.92, 1.05))


def cyclist(rng: Random) -> Mesh:
    """A bicycle and its rider, who leans and pedals."""
    sketch = _bicycle()
    coat = pick(rng, ("clothing", "clothing_dark"))
    lean = rng.uniform(0.1, 0.7)
    hip = np.array([-0.22, 0, 0.98])
    spine = np.array([np.sin(lean), 0, np.cos(lean)])
    sketch.tube(hip - 0.05 * spine, hip + 0.55 * spine, (0.16, 0.19), coat, sides=8)
    sketch.tube(hip + 0.55 * spine, hip + 0.6 * spine, (0.19, 0.04), coat, sides=8)
    sketch.add(revolve([*_FACE, *_HAIR[1:]], 8) + hip + 0.58 * spine - (0, 0, 1.48), "skin")
    crank_angle = rng.uniform(0, 2 * np.pi)
    for side in _SIDES:
        rise = 0.17 * side * np.sin(crank_angle)
        knee = (0.12, side * 0.14, 0.74 + rise)
        foot = (0.17 * side * np.cos(crank_angle), side * 0.13, 0.32 + rise)
        sketch.tube(hip + np.array([0, side * 0.1, 0]), knee, (0.09, 0.06), "clothing_dark")
        sketch.tube(knee, foot, (0.06, 0.045), "clothing_dark")
        shoulder = hip + 0.5 * spine + (0, side * 0.2, 0)
        hand = (0.42, side * 0.27, 1.05)
        sketch.tube(shoulder, hand, (0.055, 0.035), coat, sides=5)
    return sketch.mesh().scaled(rng.uniform(0.93, 1.06))


def _bicycle() -> Sketch:
    sketch = Sketch()
    rear = (-0.52, 0, 0.35)
    crank = (0, 0, 0.3)
    saddle = (-0.22, 0, 0.92)
    stem = (0.4, 0, 1.03)
    front = (0.55, 0, 0.35)
    wheel = wheel_shape([(0.3, -0.02), (0.35, -0.02), (0.35, 0.02), (0.3, 0.02), (0.3, -0.02)])
    for hub in (rear, front):
        sketch.add(wheel + hub, "rubber")
    for start, end in ((rear, crank), (rear, saddle), (crank, saddle), (crank, stem), (stem, front)):
        sketch.tube(start, end, 0.022, "metal", sides=4)
    sketch.tube((0.4, -0.3, 1.03), (0.4, 0.3, 1.03), 0.018, "metal", sides=4)  # handlebar
    return sketch
