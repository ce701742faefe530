"""A `ros__parameters` file, as the launch reads it. This needs no ROS."""

import pytest

from lidar_sim_ros.nodes.params_file import read_params_file

DEFAULTS = {"sensor": "hdl64e", "visibility": "", "pose": "", "seed": 0}


def read(tmp_path, text, namespace=""):
    (tmp_path / "p.yaml").write_text(text)
    return read_params_file(tmp_path / "p.yaml", namespace, DEFAULTS)


def test_a_nodes_section_wins_over_the_wildcard_and_other_nodes_are_left_alone(tmp_path):
    text = """
    raycaster: {ros__parameters: {sensor: os1, pose: [1, 0, 2.5, 0, 0, 0]}}
    /**: {ros__parameters: {sensor: vlp16, seed: 0, robot_radius: 0.2}}
    a: {attenuation_noise: {ros__parameters: {visibility: 50}}}
    /b/attenuation_noise: {ros__parameters: {visibility: 70}}
    amcl: {ros__parameters: {seed: 9}}
    """
    assert read(tmp_path, text, "a") == {
        "sensor": "os1",
        "pose": "1 0 2.5 0 0 0",
        "visibility": "50",
        "seed": "0",
    }


def test_only_a_file_that_lists_nearly_everything_leaves_its_defaults_to_a_scenario(tmp_path):
    text = "/**: {ros__parameters: {sensor: os1, visibility: '', pose: '', seed: 0}}"
    assert read(tmp_path, text) == {"sensor": "os1"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("visibility: 50", "no `ros__parameters`"),
        ("{", "cannot read"),
        ("/**: {ros__parameters: {visiblity: 50}}", "did you mean visibility"),
        ("ray_drop: {ros__parameters: {colour: red}}", "unknown parameter colour"),
        (
            "ray_drop: {ros__parameters: {seed: 1}}\nraycaster: {ros__parameters: {seed: 2}}",
            "different values",
        ),
    ],
)
def test_a_mistake_is_named(text, cause, tmp_path):
    with pytest.raises(RuntimeError, match=cause):
        read(tmp_path, text)
