"""The stage's kernel on a CUDA card, where each thread's run is one ray."""

import numpy as np
from numba import cuda

from lidar_sim_ros.attenuation.measure import FLOATS, INTS, Job, Scratch, candidates, measure_run
from lidar_sim_ros.attenuation.receiver import Candidates

MOST = 13  # candidates: nine rays of a beam, two past glass, fog and a particle


def measure_ray(job: Job) -> None:
    values, sources = cuda.local.array((4, MOST, 1), np.float32), cuda.local.array((MOST, 1), np.int8)
    floats, ints = cuda.local.array((FLOATS, 1), np.float32), cuda.local.array((INTS, 1), np.int32)
    ray, n, bits = cuda.grid(1), candidates(job), cuda.local.array(1, np.uint64)
    if ray < len(job.losses):
        echoes = Candidates(values[0, :n], values[1, :n], values[2, :n], values[3, :n], sources[:n])
        measure_run(job, ray, ray + 1, Scratch(echoes, floats, ints, bits))
