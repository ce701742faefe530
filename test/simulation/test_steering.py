"""Commanded motion, against a numerical solution of its differential equation."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from lidar_sim_ros import InputError, MotionPath
from lidar_sim_ros.scene.motion import still
from lidar_sim_ros.simulation.steering import DELAY, LAG, Steering, checked_twist


def test_steering_takes_over_smoothly_and_drives_a_circle():
    steering = Steering(MotionPath.through([(0, 0, 0), (99, 0, 0)], speed=2))
    steering.command(checked_twist((2, 0, 0), (0, 0, 0.5)), 1)
    track = steering(1 + np.arange(3000) * 0.005)[:, :3, 3]
    np.testing.assert_allclose(np.linalg.norm(np.diff(track, axis=0), axis=1), 0.01, rtol=1e-4)
    np.testing.assert_allclose(np.ptp(track[400:], axis=0), (8, 8, 0), atol=1e-3)
    with pytest.raises(InputError, match="finite"):
        checked_twist([np.nan] * 3, (0, 0, 0))


def test_many_commands_follow_the_differential_equation_in_any_order_of_asking():
    rng = np.random.default_rng(1)
    commands = rng.uniform(-2, 2, (12, 6))
    steerings = [Steering(still(np.eye(4))) for _ in range(2)]
    state = np.r_[np.eye(4).ravel(), np.zeros(6)]
    for number, command in enumerate(commands):
        for steering in steerings:
            steering.command(command, 0.3 * number)
        steerings[0](rng.uniform(0, 9, 5))

        def rates(_, state, command=command):
            x, y, z, p, q, r = state[16:]
            twist = np.array([[0, -r, q, x], [r, 0, -p, y], [-q, p, 0, z], [0, 0, 0, 0]])
            return np.r_[(state[:16].reshape(4, 4) @ twist).ravel(), (command - state[16:]) / LAG]

        state = solve_ivp(rates, (0, 8.7 if number == 11 else 0.3), state, rtol=1e-9, atol=1e-9).y[:, -1]
    np.testing.assert_allclose(steerings[0](12 + DELAY), state[:16].reshape(4, 4), atol=2e-3)
    np.testing.assert_array_equal(*(steering(np.linspace(0, 12, 50)) for steering in steerings))


def test_old_commands_are_forgotten_without_changing_the_present():
    steering = Steering(still(np.eye(4)))
    for second in range(200):
        steering.command(checked_twist((1 + second % 2 * 2, 0, 0), (0, 0, 0)), second)
    assert len(steering._legs) < 65
    assert steering(200 + DELAY)[0, 3] == pytest.approx(400 - 3 * LAG, abs=0.01)
