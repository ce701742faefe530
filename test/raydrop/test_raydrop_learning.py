"""Reading recordings, training, tuning and scoring, through the command line where there is one."""

import itertools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from scipy import linalg
from support.oracles import room

from lidar_sim_ros import InputError, Raycaster, RayDrop, Scene, Sensor, pose_from_rpy
from lidar_sim_ros.io.recording.scans import Cloud
from lidar_sim_ros.raydrop.learning import set_scores
from lidar_sim_ros.raydrop.learning.completion import anchored
from lidar_sim_ros.raydrop.learning.mask_scores import calibration_error, fit_calibration, mask_nll
from lidar_sim_ros.raydrop.learning.projection import project
from lidar_sim_ros.raydrop.learning.sources import load_images
from lidar_sim_ros.raydrop.learning.training import Trainer, split
from lidar_sim_ros.raydrop.model import Model
from lidar_sim_ros.raydrop.options import TrainingSettings, TuningSettings


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """Three drives of a sensor that loses what is nearer than 6 m, on a vehicle that blanks a corner."""
    folder = tmp_path_factory.mktemp("data") / "train"
    sensor = Sensor.named("16x512")
    folder.mkdir()
    raycaster = Raycaster(Scene.street(), sensor)
    rng = np.random.default_rng(0)
    for drive in "abc":
        ranges = np.stack(
            [
                raycaster.cast(pose_from_rpy(x, 0, 3.5, 0.3 * np.cos(x), 0.3 * np.sin(x))).range
                for x in rng.uniform(-50, 50, 6)
            ]
        )
        ranges[(ranges < 6) | (rng.random(ranges.shape) < 0.01)] = np.inf
        ranges[:, 12:, 100:160] = np.inf
        np.savez(folder / drive, range=ranges, directions=sensor.rays.direction.reshape(16, 512, 3))
    return folder


def weights_of(folder):
    return {
        name: x.numpy() for name, x in torch.load(Path(folder, "checkpoint.pt"))["model"]["weights"].items()
    }


@pytest.mark.parametrize("with_ring", [True, False])
@pytest.mark.parametrize(
    "sensor",
    [Sensor.preset("vlp32c"), Sensor.preset("vls128"), Sensor.named("16x360"), Sensor.named("8x512")],
)
def test_projection_invents_no_holes_and_keeps_real_ones(sensor, with_ring):
    scan = Raycaster(Scene.from_triangles(room((30, 20, 8))), sensor).cast(np.eye(4))
    points = scan.points()
    ring = sensor.rays.ring

    def image(kept):
        order = np.random.default_rng(0).permutation(np.flatnonzero(kept))
        return np.stack(
            [
                beam.range
                for beam in project(Cloud(points[order], ring[order] if with_ring else None)).values()
            ]
        )

    whole = image(np.ones(len(points), bool))
    assert (whole.shape, whole.min()) == (
        (sensor.rays.shape[0], 512),
        pytest.approx(np.linalg.norm(points, axis=1).min(), abs=0.01),
    )
    assert (image(np.random.default_rng(1).random(len(points)) > 0.1) == 0).mean() == pytest.approx(
        0.1, abs=0.025
    )


def test_a_kitti_file_projects_like_the_reference_conversion(data):
    ours = load_images(data / "sensor-files/kitti/raw_2011_09_26_0013_0000000050.bin").range[0]
    shard = np.load(data / "kitti/train/raw_0013.npz")
    (theirs,) = shard["range"][[name.endswith("0000000050") for name in shard["id"]]] * 0.002
    assert ((ours == 0) == (theirs == 0)).mean() > 0.97
    assert (ours == 0).mean() <= (theirs == 0).mean() + 0.003
    assert np.median(np.abs(ours - theirs)) < 0.02


@pytest.mark.parametrize(
    ("name", "beams"),
    [("nuscenes", 32), ("pcd/ascii_helios16p.pcd", 16), ("pcd/binary_kitti.pcd", 64), ("weather", 64)],
)
def test_real_clouds_load(name, beams, data):
    assert load_images(data / "sensor-files" / name).range.shape == (1, beams, 512)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("bags/vlp32c_packets", "raw packets"), ("pcd/binary_compressed.pcd", "own frame")],
)
def test_unusable_recordings_are_refused(name, cause, data):
    with pytest.raises(InputError, match=cause):
        load_images(data / "sensor-files" / name)


# A real VLP-16's lowest laser sits 11 mm above the origin. An .npz counts from there, a cloud does not.
@pytest.mark.parametrize(("keys", "degrees", "npz_metres"), [("focus: 0", 1e-3, 1e-4), ("", 0.1, 3e-3)])
@pytest.mark.slow
def test_bags_and_cloud_files_give_the_same_images(cli, keys, degrees, npz_metres):
    Path("sensor.yaml").write_text(f"preset: vlp16\n{keys}")
    for output in ("bag", "pcd/a.pcd", "bin/a.bin", "npz/a.npz"):
        cli("run", "--sensor", "sensor.yaml", "--frames", 3, "-o", output)
    bag, *others = (load_images(Path(folder)) for folder in ("bag", "pcd", "bin", "npz"))
    assert bag.range.shape == (3, 16, 512)
    np.testing.assert_allclose(np.degrees(bag.domain.elevation), np.arange(15, -16, -2), atol=degrees)
    for other, metres in zip(others, (1e-4, 1e-4, npz_metres), strict=True):
        assert np.isclose(other.range, bag.range, atol=metres).mean() > 0.999


def test_the_vehicles_ego_mask_is_found_and_whole_drives_are_held_out(recording):
    images = load_images(recording)
    assert images.domain.ego_mask[12:, 100:160].all()
    assert images.domain.ego_mask.mean() < 0.1
    training, held = split(images, "b.npz")
    assert ({*training.source}, {*held.source}) == ({"a", "c"}, {"b"})
    assert tuple(map(len, split(images, ""))) == (17, 1)


@pytest.mark.slow
def test_training_learns_a_sensors_drops_but_not_its_vehicle(cli, recording):
    cli("raydrop", "train", recording, "-o", "run", "--steps", 250, "--hold-out", "c")
    sensor = Sensor.named("16x512")
    ray_drop = RayDrop.load("run/model.safetensors")
    ranges = Raycaster(Scene.street(), sensor).cast(pose_from_rpy(7, 0, 3.5, 0.3, 0, 1)).range
    drop = ray_drop.drop_probability(ranges, sensor)
    assert drop[ranges < 5.5].mean() > 3 * drop[(ranges > 9) & (ranges < 25)].mean()
    assert drop[12:, 100:160][ranges[12:, 100:160] > 9].max(initial=0) < 0.3
    assert Image.open("run/samples.png").height > 500


@pytest.mark.slow
def test_a_stopped_run_resumes_exactly(cli, recording):
    options = "--steps", 18, "--check-every", 8
    cli("raydrop", "train", recording, "-o", "whole", *options)
    stopped = Trainer(load_images(recording), Path("parts"), TrainingSettings(steps=18, check_every=8))
    assert len(list(itertools.islice(stopped.train(), 11))) == 11
    cli("raydrop", "train", recording, "-o", "parts", *options)
    np.testing.assert_equal(weights_of("parts"), weights_of("whole"))
    np.testing.assert_equal(
        *(Model.load(Path(run, "model.safetensors")).weights for run in ("parts", "whole"))
    )
    with pytest.raises(SystemExit, match="a run with other seed"):
        cli("raydrop", "train", recording, "-o", "whole", *options, "--seed", 1)
    with pytest.raises(SystemExit, match="no checkpoint"):
        cli("raydrop", "train", recording, "-o", recording)


def test_a_frozen_generator_stays_untrained(cli, recording):
    for steps in (1, 3):
        cli("raydrop", "train", recording, "-o", f"run{steps}", "--steps", steps, "--frozen-generator")
    first = weights_of("run1")
    later = weights_of("run3")
    assert {name.split(".")[0] for name in first if (first[name] != later[name]).any()} == {"encoder"}


@pytest.mark.slow
def test_two_processes_train_one_model_under_torchrun(cli, recording):
    train = ["raydrop", "train", str(recording), "--steps", "2", "--device", "cpu", "-o"]
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        "--master-port=29517",
    ]
    subprocess.run(
        [*torchrun, "-m", "lidar_sim_ros", *train, "together"],
        check=True,
        timeout=200,
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
    )
    cli(*train, "alone")
    together, alone = (weights_of(run)["encoder.code.weight"] for run in ("together", "alone"))
    assert 0 < np.abs(together - alone).max() < 0.01  # the same start, and other batches
    assert len(Path("together/log.jsonl").read_text().splitlines()) == 1


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_a_step_on_the_gpu_matches_the_cpus(recording, tmp_path):
    images = load_images(recording)
    cpu, gpu = (
        Trainer(images, tmp_path / device, TrainingSettings(device=device)).gan.take_step()
        for device in ("cpu", "cuda")
    )
    assert gpu == pytest.approx(cpu, rel=0.02)


@pytest.mark.slow
def test_pivotal_tuning_inverts_upsamples_and_restores(cli):
    cli("run", "--sensor", "32x512", "--ideal", "-o", "scan.npz")
    truth = np.load("scan.npz")["range"][0]
    quick = ("scan.npz", "--tuning-steps", 150)
    near = truth < 40

    def error(estimate):
        return np.median(np.abs(estimate / truth - 1)[near])

    cli("raydrop", "invert", "scan.npz", "--tuning-steps", 1, "-o", "start.npz")
    cli("raydrop", "upsample", *quick, "-o", "dense.npz")
    cli("raydrop", "restore", *quick, "--keep", "points", "-o", "restored.npz")
    start, dense, restored = (np.load(f"{name}.npz") for name in ("start", "dense", "restored"))
    assert dense["range"].shape == dense["drop_probability"].shape == (64, 1024)
    assert error(dense["range"][::2, ::2]) < error(start["range"]) / 2
    assert (restored["input"] > 0).mean() == pytest.approx(0.1, abs=0.01)
    assert error(restored["range"]) < 0.06
    np.testing.assert_array_equal(*(restored[name][restored["input"] > 0] for name in ("input", "range")))


def test_inversion_returns_the_sensors_own_rows_and_spares_its_input(cli):
    cli("run", "--sensor", "20x512", "-o", "scan.npz")
    cli("raydrop", "upsample", "scan.npz", "--tuning-steps", 1, "-o", "dense.npz")
    assert np.load("dense.npz")["range"].shape == (40, 1024)
    assert (np.diff(np.load("dense.npz")["elevation"]) < 0).all()
    with pytest.raises(SystemExit, match="is the input"):
        cli("raydrop", "invert", "scan.npz", "--overwrite", "-o", "scan.npz")


def test_a_beam_without_returns_does_not_push_its_neighbours_away():
    measured = np.full((4, 8), 1 / 10, np.float32)
    measured[0] = 0
    np.testing.assert_allclose(anchored(np.full((8, 16), 12, np.float32), measured), 10, rtol=1e-5)


@pytest.mark.slow
def test_an_offline_run_can_choose_pivotal_tuning(cli, monkeypatch):
    monkeypatch.setattr(
        "lidar_sim_ros.raydrop.tuning.TuningSettings", lambda: TuningSettings(tuning_steps=20)
    )
    for mode in ("tuned", "live"):
        cli("run", "--sensor", "16x512", "--ray-drop", mode, "-o", f"{mode}.npz")
    tuned, live = (np.load(f"{mode}.npz")["loss"] == 5 for mode in ("tuned", "live"))
    assert 0 < tuned.mean() < 0.5
    assert (tuned != live).any()


@pytest.mark.slow
def test_eval_prints_every_table_with_the_known_baselines(cli, data):
    shutil.copytree(
        data / "kitti",
        "kitti",
        ignore=shutil.ignore_patterns("labelled", "raw_00[1-3]*"),
        copy_function=os.symlink,
    )

    class Spread(torch.nn.Module):
        def forward(self, clouds):
            return clouds.abs().mean(1)

    torch.export.save(torch.export.export(Spread(), (torch.ones(1, 2048, 3),)), "features.pt2")
    quick = (
        "--unet-steps",
        2,
        "--samples",
        3,
        "--points",
        16,
        "--tuned-scans",
        1,
        "--tuning-steps",
        2,
        "--features",
        "features.pt2",
    )
    printed = cli("raydrop", "eval", "kitti/val", "--train", data / "kitti/train", *quick)
    rows = {
        cells[0]: cells[1:]
        for line in printed.splitlines()
        if (cells := [c.strip() for c in line.split("|")[1:-1]])
    }
    assert (rows["Global frequency"][0], rows["Per-pixel frequency"][0], rows["Real"]) == (
        "0.2444",
        "0.2445",
        ["0.0559", "0.7351"],
    )
    assert max(map(float, rows["Ours, live inversion"][:3])) <= 0.185
    assert max(map(float, rows["Ours, live inversion"][3:])) < 0.02
    assert {
        "CARLA's rule",
        "Supervised U-Net, 2 steps",
        "Generated",
        "Pivotal tuning",
        "Upsampling 4x",
    } <= rows.keys()


def test_mask_scores_of_a_constant_guess(recording):
    images = load_images(recording)
    rate = (images.range == 0)[:, ~images.domain.ego_mask].mean()
    guess = np.full(images.range.shape, 0.4)
    assert mask_nll(guess, images) == pytest.approx(-rate * np.log(0.4) - (1 - rate) * np.log(0.6))
    assert calibration_error(guess, images) == pytest.approx(abs(0.4 - rate))


def test_calibration_undoes_overconfidence(recording):
    images = load_images(recording)
    rng = np.random.default_rng(0)
    true_logit = rng.normal(-2, 1.5, images.range.shape[1:])
    images.range[:] = rng.random(images.range.shape) > 1 / (1 + np.exp(-true_logit))
    line, _ = fit_calibration(lambda _: 1 / (1 + np.exp(-1.25 * (true_logit + 0.4))), images)
    assert line == pytest.approx((0.8, -0.4), abs=0.06)


def test_set_distances_against_closed_forms():
    rng = np.random.default_rng(0)
    a = rng.normal(size=(300, 4))
    b = rng.normal(size=(200, 4)) @ rng.normal(size=(4, 4)) + 1
    first = np.cov(a.T)
    second = np.cov(b.T)
    expected = ((a.mean(0) - b.mean(0)) ** 2).sum() + np.trace(
        first + second - 2 * linalg.sqrtm(first @ second).real
    )
    assert set_scores.frechet_distance(a, b) == pytest.approx(expected)
    assert abs(set_scores.squared_discrepancy(a[:150], a[150:])) < 0.1 < set_scores.squared_discrepancy(a, b)

    clouds = rng.uniform(0.1, 0.5, (4, 30, 3))
    np.testing.assert_allclose(
        set_scores.earth_movers(clouds, clouds[:, ::-1] + (0, 0.3, 0.4)).diagonal(), 0.5
    )
    assert (
        set_scores.occupancy_divergence(clouds, clouds),
        set_scores.occupancy_divergence(clouds, -clouds),
    ) == (0, pytest.approx(1))
    among = set_scores.earth_movers(clouds)
    assert set_scores.matching_scores(among, among, among) == (1, 0, 0)
    assert set_scores.matching_scores(np.full((4, 4), 9.0), among, among) == (0.25, 9, 1)
    assert set_scores.farthest_points(np.array([[0, 0, 0], [1, 0, 0], [9, 0, 0], [5, 0, 0]], "f4"), 3)[
        :, 0
    ].tolist() == [0, 9, 5]


def test_sliced_wasserstein_rises_with_noise(recording):
    scans = load_images(recording).range
    rng = np.random.default_rng(0)
    noisy = (np.abs(scans + rng.normal(0, s, scans.shape) * (scans > 0)) for s in (0, 4))
    clean, rough = (set_scores.sliced_wasserstein(x, scans, rng) for x in noisy)
    assert rough > 2 * clean
