"""Makes whichever of a data set's sequences its folder lacks."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.dataset.folder import opened
from lidar_sim_ros.dataset.manifest import describe
from lidar_sim_ros.dataset.recipe import Recipe
from lidar_sim_ros.dataset.sequence import Sequence
from lidar_sim_ros.dataset.workers import Runner, in_process, on_ray
from lidar_sim_ros.dataset.writing import write_sequence

MAX_FRAMES, MAX_SEQUENCES, MAX_WORKERS = 10_000_000, 100_000, 10_000


def generate(
    recipe: Recipe,
    frames: int,
    path: Path,
    *,
    workers: int = 0,
    address: str = "",
    overwrite: bool = False,
    progress: Callable[[int], object] = lambda _: None,
) -> int:
    """Returns how many frames the folder then holds. `progress` gets the number that are done."""
    length = recipe.layout.sequence_length
    most = min(MAX_FRAMES, MAX_SEQUENCES * length)
    if not 1 <= frames <= most:
        raise InputError(f"frames must be from 1 to {most:,}, not {frames}")
    if not 0 <= workers <= MAX_WORKERS:
        raise InputError(f"workers must be from 0 to {MAX_WORKERS:,}, not {workers}")
    with ExitStack() as stack:
        run: Runner = in_process
        # Most mistakes show in one frame, before anything is written or replaced.
        if workers or address:
            recipe = replace(recipe, threads=recipe.threads or 1)
            trial = stack.enter_context(ThreadPoolExecutor(1)).submit(lambda: Sequence(recipe, 0).frame(0))
            run = stack.enter_context(on_ray(workers, address))
            trial.result()
        else:
            Sequence(recipe, 0).frame(0)
        wanted = {n: min(length, frames - first) for n, first in enumerate(range(0, frames, length))}
        folder = stack.enter_context(opened(path, describe(recipe), wanted, overwrite=overwrite))
        jobs = [
            (recipe, n, count, folder.scratch) for n, count in wanted.items() if folder.frames_in(n) < count
        ]
        progress(done := frames - sum(job[2] for job in jobs))
        for (_, number, count, _), written in run(write_sequence, jobs):
            folder.publish(number, written)
            progress(done := done + count)
        return folder.finish()
