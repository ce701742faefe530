"""The live stage with the shipped model."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import save_file
from support.oracles import floor, room

from lidar_sim_ros import (
    InputError,
    Loss,
    Mesh,
    Raycaster,
    RayDrop,
    Scene,
    SceneObject,
    Sensor,
    Simulator,
    pose_from_rpy,
)
from lidar_sim_ros.raydrop import holes
from lidar_sim_ros.raydrop.model import SHIPPED, Model
from lidar_sim_ros.scene.materials import MATERIALS
from lidar_sim_ros.sensor.files import PRESETS

ON_A_CAR = pose_from_rpy(z=1.73)


@pytest.fixture(scope="module")
def ray_drop():
    return RayDrop.load()


@pytest.fixture(scope="module")
def street():
    return Scene.street()


@pytest.fixture(scope="module")
def kitti(data):
    """Validation ranges, the pixels outside the car's ego mask, and the sensor."""
    ranges = (
        np.concatenate([np.load(path)["range"] for path in sorted((data / "kitti/val").glob("*.npz"))])
        * 0.002
    )
    elevation = np.degrees(np.load(data / "kitti/angles.npz")["laser_elevation"])
    return ranges, ~np.load(data / "kitti/mount_shadow.npz")["shadow"], Sensor.grid(elevation, 512)


def fill_from_the_left(image):
    """A filling that training never saw."""
    twice = np.tile(image, 2)
    source = np.maximum.accumulate(np.arange(twice.shape[1]) * (twice > 0), axis=1)
    return np.take_along_axis(twice, source, 1)[:, image.shape[1] :].clip(1.45)


def fill_from_the_nearest(image):
    return holes.nearest_pixel(image)


def lost_fraction(scans, chosen=lambda scan: scan.hits.object[0] >= 0):
    return np.concatenate([scan.loss[chosen(scan)] == Loss.RAY_DROP for scan in scans]).mean()


def test_the_shipped_model_is_small_and_credits_its_data(ray_drop):
    assert SHIPPED.stat().st_size < 10e6
    assert "CC BY-NC-SA" in ray_drop.model.notes["licence"]


@pytest.mark.parametrize(("fill", "limit"), [(fill_from_the_nearest, 0.185), (fill_from_the_left, 0.2)])
def test_real_masks_are_foretold_far_better_than_by_frequency(ray_drop, kitti, fill, limit):
    ranges, unmasked, sensor = kitti
    drop = np.stack([ray_drop.drop_probability(fill(image), sensor) for image in ranges])
    assert (
        -np.log(np.where(ranges == 0, drop, 1 - drop)[:, unmasked]).mean() < limit
    )  # a per-pixel frequency: 0.2445


def test_filled_decoy_holes_are_not_taken_for_drops(ray_drop, kitti):
    ranges, unmasked, sensor = kitti
    rises = []
    for image, donor in zip(ranges[::4], ranges[::-4], strict=True):
        decoy = np.roll((donor == 0) & unmasked, 100, 1) & (image > 0) & unmasked
        before, after = (
            ray_drop.drop_probability(fill_from_the_nearest(x), sensor) for x in (image, image * ~decoy)
        )
        rises.append((after - before)[decoy])
    assert np.concatenate(rises).mean() < 0.02


def test_sampled_masks_cluster_like_real_ones(ray_drop, kitti):
    ranges, unmasked, sensor = kitti
    masks = np.stack(
        [ray_drop.sample(fill_from_the_nearest(x), sensor, seed) for seed, x in enumerate(ranges)]
    )[:, 16:]
    assert masks[:, unmasked[16:]].mean() == pytest.approx(0.056, rel=0.25)
    assert 0.6 < np.roll(masks, 1, 2)[masks & unmasked[16:]].mean() < 0.85


def test_each_ray_is_a_bernoulli_draw_from_the_map(ray_drop, street):
    sensor = Sensor.named("16x256")
    clean = Raycaster(street, sensor).cast(ON_A_CAR)
    drop = ray_drop.drop_probability(clean.range, sensor)
    hit = np.isfinite(clean.range)
    plain = replace(clean, hits=clean.hits._replace(material=0 * clean.hits.material))
    sampled = np.mean([ray_drop.sample(clean.range, sensor, seed) for seed in range(300)], axis=0)
    applied = np.mean(
        [np.isinf(ray_drop.apply(plain, sensor, seed=seed).range) for seed in range(300)], axis=0
    )
    for fraction in (sampled, applied):
        assert (np.abs(fraction - drop) <= 5 * np.sqrt(drop * (1 - drop) / 300) + 0.015).all()
        assert fraction[hit].mean() == pytest.approx(drop[hit].mean(), rel=0.05)


def test_loss_in_clear_air_is_not_counted_twice(ray_drop, street):
    sensor = Sensor.preset("hdl64e")
    clean = Raycaster(street, sensor).cast(ON_A_CAR)
    clean.hits.material[:] = 0
    clean.clear_probability[:] = 0.8
    drop = ray_drop.drop_probability(clean.range, sensor).ravel()
    hit = clean.loss == Loss.NONE
    kept = 0.8 * np.mean(
        [ray_drop.apply(clean, sensor, seed=seed).loss == Loss.NONE for seed in range(30)], axis=0
    )
    assert (kept[hit & (drop < 0.2)] == 0.8).all()
    assert kept[hit & (drop > 0.2)].mean() == pytest.approx(1 - drop[hit & (drop > 0.2)].mean(), abs=0.02)


@pytest.mark.parametrize("name", [name for name in PRESETS if name != "scanner2d"])  # that sees no road
def test_cars_lose_far_more_than_the_road(name, street):
    simulator = Simulator(street, Sensor.preset(name))
    scans = [simulator.scan(pose_from_rpy(x, 0, 1.73)) for x in (-40, -20, 0, 20, 40)]
    cars = [item.id for item in street.objects.values() if item.name.startswith("car")]
    road = lost_fraction(scans, lambda scan: scan.hits.material[0] == MATERIALS.id("asphalt"))
    assert lost_fraction(scans, lambda scan: np.isin(scan.hits.object[0], cars)) > 3 * road > 0


@pytest.mark.parametrize("name", PRESETS)
@pytest.mark.slow
def test_the_warehouse_loses_little_at_any_height(name, data):
    simulator = Simulator(
        Scene.load(data / "scenes/small_warehouse/worlds/small_warehouse.world"), Sensor.preset(name)
    )
    for height in (0.3, 1, 1.8):
        assert (
            lost_fraction(
                [simulator.scan(pose_from_rpy(x, y, height)) for x, y in ((0, 0), (-3.1, -3.3), (1.2, -6.4))]
            )
            < 0.1
        )


@pytest.mark.parametrize("height", [0.3, 1.73, 4])
@pytest.mark.parametrize("sensor", [Sensor.preset("hdl64e"), Sensor.grid(np.linspace(45, -45, 32), 512, 50)])
def test_open_ground_shows_no_vehicle_at_any_height(ray_drop, sensor, height):
    ranges = Raycaster(Scene.from_triangles(floor(half=300)), sensor).cast(pose_from_rpy(z=height)).range
    assert ray_drop.drop_probability(ranges, sensor)[ranges < 15].max() < 0.1


@pytest.mark.parametrize(
    "sensor", [Sensor.preset("vlp32c"), Sensor.grid(np.linspace(2, -24.9, 64), 1024, 200)]
)
def test_a_200_m_sensor_has_no_cut_off_at_80(sensor):
    scene = Scene(
        [
            SceneObject("ground", 0, Mesh(floor(half=300))),
            SceneObject("walls", 1, Mesh(room((240, 240, 90)), "aluminium")),
        ]
    )
    scan = Simulator(scene, sensor).scan(ON_A_CAR)
    assert (
        np.isfinite(scan.echoes.range[0, (scan.hits.object[0] == 1) & (scan.hits.range[0] < 125)]).mean()
        > 0.8
    )


def test_a_dark_car_stays_dark(street):
    def holes_in_cars(paint):
        scene = Scene()
        paints = [MATERIALS.id(f"car_paint{kind}") for kind in ("", "_black", "_white")]
        for item in street.objects.values():
            materials = np.where(
                np.isin(item.mesh.materials, paints), MATERIALS.id(paint), item.mesh.materials
            )
            scene.put(replace(item, mesh=Mesh(item.mesh.triangles, materials)))
        simulator = Simulator(scene, Sensor.preset("hdl64e"))
        scans = [simulator.scan(ON_A_CAR) for _ in range(4)]
        return np.array(
            [scan.loss[scan.hits.material[0] == MATERIALS.id(paint)] == Loss.RAY_DROP for scan in scans]
        )

    dark = holes_in_cars("car_paint_black")
    light = holes_in_cars("car_paint_white")
    assert dark.mean(axis=1).min() > 3 * light.mean(axis=1).max()
    assert 0.75 < dark[1:][dark[:-1]].mean() < 1  # most holes stay where they are


def test_ego_masks_apply_only_when_asked_for(ray_drop, tmp_path):
    sensor = Sensor.preset("hdl64e")
    ranges = Raycaster(Scene.from_triangles(floor()), sensor).cast(ON_A_CAR).range
    vehicle = RayDrop.load(shadow="model").sample(ranges, sensor)
    assert vehicle[-1, [0, -1, 1041]].all()  # behind and ahead
    assert 0.05 < vehicle[32:].mean() < 0.4

    mask = np.zeros((64, 4), "u1")
    mask[40:, 1] = 255  # ahead on the left
    Image.fromarray(mask).save(tmp_path / "mask.png")
    own = RayDrop.load(shadow=tmp_path / "mask.png")
    changed = own.drop_probability(ranges, sensor) != ray_drop.drop_probability(ranges, sensor)
    x, y, _ = sensor.rays.direction.reshape(64, -1, 3).transpose(2, 0, 1)
    np.testing.assert_array_equal(changed, (x > 0) & (y > 0) & (np.arange(64) >= 40)[:, None])
    with pytest.raises(InputError, match="each of the 16 beams"):
        own.sample(np.ones((16, 1808)), Sensor.preset("vlp16"))


@pytest.mark.parametrize(
    "sensor",
    [
        Sensor.grid([0], 1),
        Sensor.grid([0], 720),
        Sensor.grid([3, 3, -40], 7),
        Sensor.grid(np.linspace(90, -90, 300), 100),
        Sensor.from_rays(np.random.default_rng(0).normal(size=(5000, 3))),
    ],
)
def test_any_rays_get_a_map(ray_drop, sensor):
    ranges = Raycaster(Scene.from_triangles(room((12, 9, 4))), sensor).cast(np.eye(4)).range
    drop = ray_drop.drop_probability(ranges, sensor)
    assert drop.shape == ranges.shape
    assert 0 < drop.mean() < 0.15
    for nothing in (np.inf, np.nan, 0):
        assert ray_drop.sample(np.full(ranges.shape, nothing), sensor).all()


def test_an_image_may_have_other_columns_but_not_other_beams(ray_drop):
    assert ray_drop.drop_probability(np.full((64, 512), 9.0), Sensor.preset("hdl64e")).shape == (64, 512)
    with pytest.raises(InputError, match="64, 2083"):
        ray_drop.drop_probability(np.ones((16, 512)), Sensor.preset("hdl64e"))


def test_a_used_stage_pickles_with_its_ego_mask():
    sensor = Sensor.preset("vlp16")
    ranges = np.full(sensor.rays.shape, 9.0)
    masked = RayDrop.load(shadow="model")
    expected = masked.drop_probability(ranges, sensor)
    assert (expected == 1).any()
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(masked)).drop_probability(ranges, sensor), expected
    )


def test_a_model_file_round_trips_and_a_bad_one_is_named(ray_drop, tmp_path):
    model = ray_drop.model
    path = tmp_path / "m.safetensors"
    model.save(path)
    again = Model.load(path)
    np.testing.assert_equal(
        (again.weights, again.run_length, again.notes), (model.weights, model.run_length, model.notes)
    )
    replace(model, weights=model.weights | {"encoder.code.bias": np.zeros(3, "f4")}).save(path)
    with pytest.raises(InputError, match=r"encoder\.code\.bias is damaged"):
        Model.load(path)
    save_file({"a": np.zeros(1)}, path, {"format": "lidar_sim_ros.raydrop/9"})
    with pytest.raises(InputError, match="raydrop/9"):
        Model.load(path)


def test_rows_are_filled_round_the_seam():
    image = np.array([[0, 4, 0, 0, 1, 0], [0] * 6], "f4")
    np.testing.assert_allclose(holes.linear_in_row(image), [[3, 4, 3, 2, 1, 2], [0] * 6])
    np.testing.assert_allclose(holes.nearest_in_row(image)[0], [4, 4, 4, 1, 1, 1])
