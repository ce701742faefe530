"""Makes whichever of a data set's sequences its folder lacks."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from lidar_sim_ros.dataset.folder import opened
from lidar_sim_ros.dataset.manifest import describe
from lidar_sim_ros.dataset.recipe import Recipe
from lidar_sim_ros.dataset.sequence import Sequence
from lidar_sim_ros.dataset.workers import on_ray
from lidar_sim_ros.dataset.writing import write_sequence
from lidar_sim_ros.errors import InputError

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
    if not 1 <= frames <= (most := min(MAX_FRAMES, MAX_SEQUENCES * length)):
        raise InputError(f"frames must be from 1 to {most:,}, not {frames}")
    if not 0 <= workers <= MAX_WORKERS:
        raise InputError(f"workers must be from 0 to {MAX_WORKERS:,}, not {workers}")
    if workers or address:
        import ray  # noqa: F401  (its absence should leave no folder behind)

        recipe = replace(recipe, threads=recipe.threads or 1)
    Sequence(recipe, 0).frame(0)  # most mistakes show here, before anything is written or replaced
    with opened(path, describe(recipe), overwrite=overwrite) as folder:
        wanted = {
            number: min(length, frames - first) for number, first in enumerate(range(0, frames, length))
        }
        jobs = [
            (recipe, n, count, folder.scratch) for n, count in wanted.items() if folder.frames_in(n) < count
        ]
        progress(done := frames - sum(job[2] for job in jobs))
        results = (
            on_ray(write_sequence, jobs, workers, address)
            if jobs and (workers or address)
            else ((job, write_sequence(*job)) for job in jobs)
        )
        with closing(results):
            for (_, number, count, _), written in results:
                folder.publish(number, written)
                progress(done := done + count)
        return folder.finish()
