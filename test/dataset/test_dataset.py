import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import yaml
from scipy.spatial import cKDTree
from support.trees import files_of

from lidar_sim_ros import InputError, Label, Raycaster, Sensor, pose_from_rpy
from lidar_sim_ros.dataset.generate import generate
from lidar_sim_ros.dataset.recipe import Recipe
from lidar_sim_ros.dataset.sequence import Sequence
from lidar_sim_ros.procedural.random_street.build import random_street
from lidar_sim_ros.procedural.random_street.stock import KINDS

SMALL = "--sensor", "32x512", "--sequence-length", 3
# From semantic-kitti.yaml of the SemanticKITTI API.
CLASS_IDS = {
    0,
    1,
    10,
    11,
    13,
    15,
    16,
    18,
    20,
    30,
    31,
    32,
    40,
    44,
    48,
    49,
    50,
    51,
    52,
    60,
    70,
    71,
    72,
    80,
    81,
    99,
}
CLASS_IDS |= set(range(252, 260))


def cloud(sequence, index):
    points = np.fromfile(sequence / f"velodyne/{index:06}.bin", np.float32).reshape(-1, 4)
    words = np.fromfile(sequence / f"labels/{index:06}.label", np.uint32)
    return points, words & 0xFFFF, words >> 16


def boxes(sequence, index):
    """As KITTI's development kit reads them: each line's words, and which of the cloud's points it holds."""
    calibration = dict(
        line.split(": ") for line in (sequence / f"calib/{index:06}.txt").read_text().splitlines()
    )
    to_camera = np.array(calibration["Tr_velo_to_cam"].split(), float).reshape(3, 4)
    points = cloud(sequence, index)[0][:, :3] @ to_camera[:, :3].T + to_camera[:, 3]
    for words in map(str.split, (sequence / f"label_2/{index:06}.txt").read_text().splitlines()):
        height, width, length, *foot, turn = map(float, words[8:])
        about_y = np.array([[np.cos(turn), 0, np.sin(turn)], [0, 1, 0], [-np.sin(turn), 0, np.cos(turn)]])
        local = (points - foot) @ about_y + (0, height / 2, 0)
        yield words, (np.abs(local) <= np.array([length, height, width]) / 2 + 0.003).all(axis=1)


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drive")
    given = {"sensor": "64x1024", "sequence_length": 6, "stride": 3, "range_noise": False, "seed": 4}
    generate(Recipe.read("", given | {"mount": [0, 0, 1.8, 0.03, -0.04, 0.3]}), 12, folder)
    return folder


def test_kiss_icp_reads_it_and_its_poses_align_the_clouds(drive):
    from kiss_icp.datasets.kitti import KITTIOdometryDataset

    loader, sequence = KITTIOdometryDataset(str(drive), "1"), drive / "sequences/01"
    assert len(loader) == len(loader.gt_poses) == 6
    assert loader.get_frames_timestamps().ravel() == pytest.approx(0.3 * np.arange(6))
    assert np.linalg.norm(loader.gt_poses[5, :3, 3]) == pytest.approx(8 * 1.5, rel=0.01)
    upright = []
    for index in (0, 2):
        (points, label, _), pose = cloud(sequence, index), loader.gt_poses[index]
        assert len(loader[index][0]) == len(points)
        near = np.isin(label, (10, 50, 51, 70, 71, 80)) & (np.linalg.norm(points[:, :3], axis=1) < 20)
        upright.append(points[near, :3] @ pose[:3, :3].T + pose[:3, 3])
    assert np.median(cKDTree(upright[0]).query(upright[1])[0]) < 0.1


def test_labels_are_semantic_kittis_and_an_instance_keeps_its_number(drive):
    classes, seen = {}, set()
    for index in range(6):
        points, label, instance = cloud(drive / "sequences/00", index)
        assert len(points) == len(label)
        assert 0 <= points[:, 3].min() < points[:, 3].max() <= 1
        assert np.array_equal(instance > 0, np.isin(label, (10, 11, 13, 18, 30, 31, *range(252, 260))))
        for number, kind in set(
            zip(instance[instance > 0].tolist(), label[instance > 0].tolist(), strict=True)
        ):
            assert classes.setdefault(number, kind) == kind
        seen |= set(label.tolist())
    assert {40, 70, 252} <= seen <= CLASS_IDS


@pytest.mark.parametrize("name", ["00", "01"])
def test_each_instance_with_a_point_has_one_box_that_holds_all_its_points(drive, name):
    types = {10: "Car", 252: "Car", 30: "Pedestrian", 31: "Cyclist", 253: "Cyclist", 11: "Misc"}
    for index in (0, 5):
        sequence = drive / "sequences" / name
        (_, label, instance), found = cloud(sequence, index), list(boxes(sequence, index))
        numbers = np.unique(instance[instance > 0])
        assert len(found) == len(numbers) > 3
        for number, (words, inside) in zip(numbers, found, strict=True):
            assert inside[instance == number].all()
            assert (len(words), words[0]) == (15, types.get(label[instance == number][0], "Truck"))


def test_a_box_by_hand(cli, tmp_path):
    def thing(name, size, x, y, yaw=0):
        return {"name": name, "shape": "box", "scale": size, "pose": [x, y, size[2] / 2, 0, 0, yaw]}

    things = [
        thing("car_a", [4, 2, 1.5], 10, 0, 0.5),
        thing("car_b", [4, 2, 1.5], -10, 0),
        thing("car_c", [4, 2, 1.5], 0, 20),
    ]
    things += [thing("wall_a", [0.2, 4, 3], -5, 1.8), thing("wall_b", [9, 0.2, 3], 0, 10)]
    (tmp_path / "s.yaml").write_text(yaml.safe_dump({"objects": things}))
    cli("dataset", "--frames", 1, "--scene", "s.yaml", "--pose", 0, 0, 1.7, 0, 0, 0, "-o", "d")
    ahead, behind = (words for words, _ in boxes(tmp_path / "d/sequences/00", 0))  # the third is hidden
    assert ahead[:3] == ["Car", "0.00", "0"]
    assert list(map(float, ahead[8:])) == pytest.approx([1.5, 2, 4, 0, 1.7, 10, -0.5 - np.pi / 2], abs=1e-3)
    left, top, right, bottom = map(float, ahead[4:8])
    assert left < 621 < right
    assert (top, bottom) == pytest.approx(
        (187.5 + 721.5 * 0.2 / 12.235, 187.5 + 721.5 * 1.7 / 7.765), abs=0.1
    )
    assert (behind[:3], set(behind[4:8])) == (["Car", "1.00", "2"], {"0.0000"})


def test_range_images_give_the_cloud_and_the_map_gives_the_mask(drive):
    sequence, chances, masks = drive / "sequences/00", [], []
    rays = np.load(sequence / "rays.npz")
    for index in range(6):
        images, (points, label, instance) = (
            np.load(sequence / f"range_images/{index:06}.npz"),
            cloud(sequence, index),
        )
        kept, detected = images["kept"], np.isfinite(images["range"])
        xyz = rays["origins"][kept] + rays["directions"][kept] * images["range"][kept, None]
        assert np.allclose(xyz, points[:, :3], atol=1e-4)
        assert np.array_equal(images["instance"][kept], instance)
        assert np.array_equal(images["label"][kept][label < 252], label[label < 252])
        assert not images["keep_probability"][~detected].any()
        chances.append(images["keep_probability"][detected].astype(float))
        masks.append(kept[detected])
    chances, masks = np.concatenate(chances), np.concatenate(masks)
    for low, high in ((0.1, 0.6), (0.6, 0.9), (0.9, 1.1)):
        chosen = (chances >= low) & (chances < high)
        assert masks[chosen].mean() == pytest.approx(chances[chosen].mean(), abs=0.05)


def test_the_manifest_and_the_contact_sheet(drive):
    from PIL import Image

    manifest = json.loads((drive / "manifest.json").read_text())
    assert (manifest["frames"], manifest["complete"], manifest["settings"]["seed"]) == (12, True, 4)
    assert "BY-NC-SA" in manifest["ray_drop_models"][0]["licence"]
    assert manifest["versions"]["numpy"] == np.__version__
    assert len(np.unique(np.asarray(Image.open(drive / "contact_sheet.png")).reshape(-1, 3), axis=0)) > 100


def test_a_frame_depends_on_its_number_alone():
    recipe = Recipe.read("", {"sensor": "16x256", "visibility": {"from": 30, "to": 90}, "skew": True})
    first, second = Sequence(recipe, 3), Sequence(recipe, 3)
    for index in range(4):
        late = first.frame(index)
    assert np.array_equal(late.scan.range, second.frame(3).scan.range)
    assert not np.array_equal(late.scan.range, Sequence(recipe, 4).frame(3).scan.range)


def test_more_frames_extend_a_folder_and_keep_what_users_added(cli, tmp_path):
    cli("dataset", "--frames", 8, *SMALL, "-o", "whole")
    cli("dataset", "--frames", 4, *SMALL, "--threads", 1, "-o", "grown")
    (note := tmp_path / "grown/sequences/01/notes.txt").write_text("mine")
    before = (tmp_path / "grown/sequences/00/times.txt").stat().st_mtime_ns
    assert "8 frames" in cli(
        "dataset", "--frames", 8, *SMALL, "--visibility", "inf", "--speed", "8.0", "-o", "grown"
    )
    assert (note.read_text(), (tmp_path / "grown/sequences/00/times.txt").stat().st_mtime_ns) == (
        "mine",
        before,
    )
    note.unlink()
    assert "8 frames" in cli("dataset", "--frames", 2, *SMALL, "-o", "grown")
    assert files_of(tmp_path / "grown") == files_of(tmp_path / "whole")


def test_other_settings_and_other_peoples_folders_are_refused(cli, tmp_path):
    (tmp_path / "s.yaml").write_text("objects: [{shape: box, scale: 30}]")
    words = "dataset", "--frames", 2, *SMALL, "--scene", "s.yaml", "-o"
    cli(*words, "d")
    before = files_of(tmp_path / "d")
    with pytest.raises(SystemExit, match=r"other settings \(rain was 0.0, not 3.0\)"):
        cli(*words, "d", "--rain", 3)
    (tmp_path / "s.yaml").write_text("objects: [{shape: box, scale: 31}]")
    with pytest.raises(SystemExit, match=r"scene was s\.yaml"):
        cli(*words, "d")
    with pytest.raises(SystemExit, match="unknown object"):
        cli(*words, "d", "--overwrite", "--left-out", "nothing")
    assert files_of(tmp_path / "d") == before
    cli(*words, "d", "--overwrite")
    assert files_of(tmp_path / "d").keys() == before.keys() and files_of(tmp_path / "d") != before  # noqa: PT018
    shutil.move(tmp_path / "d/manifest.json", tmp_path)
    with pytest.raises(SystemExit, match="holds files but no data set"):
        cli(*words, "d", "--overwrite")


def test_an_edited_mesh_behind_the_same_scene_file_is_refused(tmp_path):
    (tmp_path / "s.yaml").write_text("objects: [{file: floor.obj, material: tarpaulin}]")
    (tmp_path / "m.yaml").write_text("materials: {tarpaulin: {reflectance: 0.5}}")

    def run(size):
        (tmp_path / "floor.obj").write_text(f"v -9 -9 0\nv {size} -9 0\nv 0 9 0\nf 1 2 3\n")
        words = "dataset --frames 1 --sensor 4x64 --scene s.yaml --materials m.yaml -o d"
        command = [sys.executable, "-m", "lidar_sim_ros", *words.split()]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert run("9").returncode == run("9.0").returncode == 0
    assert "scene was s.yaml" in run("9.5").stderr


def test_ranges_are_drawn_for_each_sequence(tmp_path):
    (file := tmp_path / "ranges.yaml").write_text(
        "sensor: [vlp16, xt32]\n"
        "visibility: {one_of: [.inf, {from: 10, to: 1e3, log: true}]}\n"
        "street_seed: {from: 1, to: 3}\n"
        "mount: [0, 0, {from: 1, to: 2}, 0, 0, 1e-3]\n"
    )
    recipe = Recipe.read(str(file), {})
    draws = [recipe.of_sequence(number) for number in range(400)]
    foggy = [draw["visibility"] for draw in draws if draw["visibility"] < np.inf]
    assert (len(foggy), np.median(foggy)) == (pytest.approx(200, abs=35), pytest.approx(100, rel=0.5))
    assert ({d["sensor"] for d in draws}, {d["street_seed"] for d in draws}) == ({"vlp16", "xt32"}, {1, 2, 3})
    assert np.ptp([draw["mount"][2] for draw in draws]) == pytest.approx(1, abs=0.03)
    assert Sequence(recipe, 5).frame(0).scan.pose[2, 3] == pytest.approx(draws[5]["mount"][2], abs=0.2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("visibilty: 50", "did you mean 'visibility'"),
        ("rain: {from: -1, to: 5}", "rain: input should be greater"),
        ("rain: {from: 5, to: 1}", "rain: a range must not fall"),
        ("rain: {form: 1, to: 5}", "did you mean 'from'"),
        ("rain: [1, 5]", "rain: a list of numbers is ambiguous"),
        ("rain: {one_of: []}", "rain: write"),
        ("sensor: [vlp16, vlp17]", "unknown sensor 'vlp17'"),
        ("scene: [random, nowhere.world]", "nowhere.world is not"),
        ("outputs: [boxes, labels]", "unknown output 'labels'"),
        ("seed: [1, 2]", "seed: input should be"),
    ],
)
def test_a_bad_range_is_refused_whatever_is_drawn(tmp_path, text, message):
    (file := tmp_path / "ranges.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        Recipe.read(str(file), {})


@pytest.mark.parametrize(
    "words", [("--sensor", "mid360"), ("--sensor", "scanner2d"), ("--return-mode", "dual", "--glass")]
)
def test_any_sensor_gives_labelled_points_with_clutter_as_outliers(cli, tmp_path, words):
    cli("dataset", "--frames", 2, "--weather", "heavy_snow", "--height", 0.6, *words, "-o", "d")
    points, label, instance = cloud(tmp_path / "d/sequences/00", 1)
    assert len(points) == len(label)
    assert {1} < set(label.tolist()) <= CLASS_IDS
    assert not instance[label == 1].any()
    assert ("directions" in np.load(tmp_path / "d/sequences/00/range_images/000001.npz")) == (
        "mid360" in words
    )


def test_in_a_scene_without_a_path_each_frame_stands_at_a_free_place(tmp_path):
    room = [{"shape": "box", "scale": [20, 12, 4], "pose": [0, 0, 2, 0, 0, 0]}]
    block = [{"shape": "box", "scale": [2.5, 2, 3], "pose": [4, 0, 1.5, 0, 0, 0]}]
    (tmp_path / "s.yaml").write_text(yaml.safe_dump({"objects": room + block}))
    sequence = Sequence(
        Recipe.read("", {"scene": str(tmp_path / "s.yaml"), "sensor": "4x64", "height": 0.8}), 0
    )
    x, y, z = np.array([sequence.frame(index).scan.pose[:3, 3] for index in range(60)]).T
    assert z == pytest.approx(0.8, abs=1e-3)
    assert (np.abs(x).max(), np.abs(y).max(), np.ptp(x)) == pytest.approx((9, 5, 18), abs=1)
    assert np.hypot((np.abs(x - 4) - 1.25).clip(0), (np.abs(y) - 1).clip(0)).min() > 0.45


def test_sequences_carry_on_along_a_path_and_start_again_at_its_end(tmp_path):
    scene = {
        "objects": [{"shape": "box", "scale": 50}],
        "sensor": {"waypoints": [[0, 0, 0], [7, 0, 0]], "speed": 1},
    }
    (tmp_path / "s.yaml").write_text(yaml.safe_dump(scene))
    recipe = Recipe.read(
        "", {"scene": str(tmp_path / "s.yaml"), "sensor": "4x64", "sequence_length": 5, "stride": 10}
    )
    assert [Sequence(recipe, 1).frame(k).scan.pose[0, 3] for k in (0, 1, 3)] == pytest.approx(
        [5, 6, 1], abs=1e-3
    )


def test_random_streets_vary_and_leave_the_drive_free():
    around, kinds, climbs = Sensor.grid([-90, 0], 32, housing_radius=0.01), set(), []
    for seed in range(14):
        scene, drive = random_street(seed, 150, 10)
        kinds |= {item.name.rpartition("_")[0] for item in scene.members}
        climbs.append(abs(drive(15)[2, 3] - drive(0)[2, 3]))
        caster = Raycaster(scene, around, threads=1)
        for seconds in range(16):
            scene.set_time(seconds)
            scene.halt()
            scan = caster.cast(drive(seconds) @ pose_from_rpy(z=0.6))
            assert scan.range[0].min() > 0.9, (seed, seconds)
            assert scan.range[1] == pytest.approx(0.6, abs=0.02)
            assert scan.hits.label[0, -1] in (Label.ROAD, Label.LANE_MARKING)
    assert kinds >= set(KINDS)
    assert min(climbs) < 0.5 < 2 < max(climbs)


@pytest.mark.parametrize("given", [{"traffic": False}, {"ramp": 60}])
def test_a_sensor_that_does_not_keep_the_traffics_pace_has_its_lane_to_itself(given):
    recipe = Recipe.read("", given | {"sensor": "1x64", "height": 0.6, "stride": 5, "ray_drop": "none"})
    for number in range(3):
        sequence = Sequence(recipe, number)
        frames = [sequence.frame(index) for index in range(100)]
        assert min(frame.scan.hits.range.min() for frame in frames) > 0.9
        assert "ramp" in given or not frames[0].moving.any()


@pytest.mark.parametrize(
    "words", [("--frames", 0), ("--frames", 1, "--workers", -1), ("--frames", 1, "--stride", 9999)]
)
def test_a_bad_size_leaves_no_folder(cli, tmp_path, words):
    with pytest.raises(SystemExit, match=r"must be from|at most"):
        cli("dataset", *words, "-o", "d")
    assert list(tmp_path.iterdir()) == []
