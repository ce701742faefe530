"""The processes that train together under `torchrun`, or the one that trains alone."""

import os
from collections.abc import Sequence
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from lidar_sim_ros.raydrop.network.torch_ops import pick_device


class ProcessGroup:
    """This process and its place among the others. `device` is `auto`, `cpu` or `cuda`."""

    def __init__(self, device: str) -> None:
        self.device = pick_device(device)
        self.rank = int(os.environ.get("RANK", 0))
        self.size = int(os.environ.get("WORLD_SIZE", 1))
        if self.device.type == "cuda":
            torch.cuda.set_device(self.device)
        if self.size > 1:
            dist.init_process_group("nccl" if self.device.type == "cuda" else "gloo")

    @property
    def is_leader(self) -> bool:
        """Only the leader reads and writes the run's folder."""
        return self.rank == 0

    def average(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor by its mean over the group."""
        if self.size > 1:
            flat = torch.cat([x.flatten() for x in tensors])
            dist.all_reduce(flat)
            for x, mean in zip(tensors, (flat / self.size).split([x.numel() for x in tensors]), strict=True):
                x.copy_(mean.view_as(x))

    def from_leader(self, value: Any) -> Any:
        """The leader's `value`, in every process."""
        box = [value]
        if self.size > 1:
            dist.broadcast_object_list(box)
        return box[0]

    def close(self) -> None:
        if self.size > 1:
            dist.barrier()  # a process that leaves while the others still read from it aborts
            dist.destroy_process_group()
