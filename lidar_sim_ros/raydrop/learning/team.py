"""The old home of `pick_device`. Delete it once experiments/sim2real/training.py imports from the new one."""

from lidar_sim_ros.raydrop.network.torch_ops import pick_device

__all__ = ["pick_device"]
