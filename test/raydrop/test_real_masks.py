"""The shipped models on real scans that no training saw, scored without any of the product's own scoring."""

import numpy as np
import pytest
from scipy import ndimage, stats

from lidar_sim_ros import RayDrop, Sensor


@pytest.fixture(scope="module")
def kitti(data):
    """Validation ranges, their intensities' ranks, the pixels that are scored, and the sensor."""
    shards = [np.load(path) for path in sorted((data / "kitti/val").glob("*.npz"))]
    ranges = np.concatenate([shard["range"] for shard in shards]) * 0.002
    intensities = np.concatenate([shard["intensity"] for shard in shards])
    ranks = np.zeros(ranges.shape)
    ranks[ranges > 0] = stats.rankdata(intensities[ranges > 0]) / np.count_nonzero(ranges)
    padded = np.pad(
        np.pad(ranges > 0, [(0, 0), (16, 16), (0, 0)], "edge"), [(0, 0), (0, 0), (16, 16)], "wrap"
    )
    scored = ndimage.binary_closing(padded, np.ones((1, 13, 9)))[:, 16:-16, 16:-16]
    scored[:, 16:] = True
    scored &= ~np.load(data / "kitti/mount_shadow.npz")["shadow"]
    elevation = np.degrees(np.load(data / "kitti/angles.npz")["laser_elevation"])
    return ranges, ranks, scored, Sensor.grid(elevation, 512)


def from_the_left(image):
    """A filling that training never saw."""
    twice = np.tile(image, 2)
    source = np.maximum.accumulate(np.arange(twice.shape[1]) * (twice > 0), axis=1)
    return np.take_along_axis(twice, source, 1)[:, image.shape[1] :].clip(1.45)


def from_the_nearest(image):
    return image[tuple(ndimage.distance_transform_edt(image == 0, return_indices=True)[1])]


def smoothed(rank, returned):
    total, count = (
        ndimage.gaussian_filter(x, (1, 2), mode="wrap") for x in (rank * returned, returned * 1.0)
    )
    return from_the_nearest(total / count.clip(1e-9) * (count > 0.02))


def maps(ray_drop, ranges, ranks, sensor, fill=from_the_nearest):
    return np.stack(
        [
            ray_drop.drop_probability(
                fill(image), sensor, None if rank is None else smoothed(rank, image > 0)
            )
            for image, rank in zip(ranges, ranks, strict=True)
        ]
    )


# The best constant has 0.23.
@pytest.mark.parametrize(
    ("model", "fill", "with_reflectance", "limit"),
    [
        ("default", from_the_nearest, True, 0.175),
        ("kitti", from_the_nearest, True, 0.145),
        ("kitti", from_the_left, True, 0.155),
        ("kitti", from_the_nearest, False, 0.167),
    ],
)
@pytest.mark.slow
def test_real_masks_are_foretold_far_better_than_by_frequency(kitti, model, fill, with_reflectance, limit):
    ranges, ranks, scored, sensor = kitti
    drop = maps(
        RayDrop.load(model), ranges, ranks if with_reflectance else [None] * len(ranges), sensor, fill
    )
    assert -np.log(np.where(ranges == 0, drop, 1 - drop)[scored]).mean() < limit


@pytest.mark.parametrize("model", ["default", "kitti"])
def test_filled_decoy_holes_are_not_taken_for_drops(kitti, model):
    ranges, ranks, scored, sensor = kitti
    ranges, ranks, scored = ranges[::6], ranks[::6], scored[::6]
    decoy = np.roll((ranges == 0) & scored, (1, 100), (0, 2)) & (ranges > 0) & scored
    before, after = (maps(RayDrop.load(model), x, ranks, sensor) for x in (ranges, ranges * ~decoy))
    assert (after - before)[decoy].mean() < 0.02


@pytest.mark.parametrize("model", ["default", "kitti"])
def test_sampled_masks_cluster_like_real_ones(kitti, model):
    ranges, ranks, scored, sensor = kitti
    ray_drop = RayDrop.load(model)
    chosen = range(0, len(ranges), 3)
    masks = np.stack(
        [
            ray_drop.sample(from_the_nearest(ranges[k]), sensor, k, smoothed(ranks[k], ranges[k] > 0))
            for k in chosen
        ]
    )[:, 16:]
    where = scored[chosen, 16:]
    assert masks[where].mean() == pytest.approx(0.056, rel=0.35)
    assert 0.6 < np.roll(masks, 1, 2)[masks & where].mean() < 0.85  # real: 0.73
