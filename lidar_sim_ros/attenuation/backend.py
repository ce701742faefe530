"""Runs the stage's kernel on the CPU or on a GPU."""

from functools import cache, partial
from typing import Protocol

from lidar_sim_ros.attenuation.measure import Job, measure
from lidar_sim_ros.compute.device import Device, Gpu
from lidar_sim_ros.compute.threads import in_parallel, threads_for


class Backend(Protocol):
    def measure(self, job: Job, threads: int) -> None:
        """Fill the job's results for all its rays."""


class CpuBackend:
    def measure(self, job: Job, threads: int) -> None:
        in_parallel(partial(measure, job), threads_for(len(job.out.loss), threads))


@cache
def backend_for(device: Device) -> Backend:
    """The device's one backend."""
    if isinstance(device, Gpu):
        from lidar_sim_ros.attenuation.gpu_backend import GpuBackend  # needs numba-cuda

        return GpuBackend(device)
    return CpuBackend()
