"""The networks against the paper's figures and against plain torch."""

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from lidar_sim_ros.raydrop.learning.augment import augment
from lidar_sim_ros.raydrop.learning.discriminator import discriminate, initial_discriminator
from lidar_sim_ros.raydrop.learning.presets import PRESETS
from lidar_sim_ros.raydrop.model import SHIPPED, Model
from lidar_sim_ros.raydrop.network.architecture import FIXED, initial_weights
from lidar_sim_ros.raydrop.network.encoder import invert
from lidar_sim_ros.raydrop.network.generator import Maps, angle_features, generate
from lidar_sim_ros.raydrop.network.measurement import measure, nearness, relative_error
from lidar_sim_ros.raydrop.network.numba_ops import numba_ops
from lidar_sim_ros.raydrop.network.torch_ops import TORCH, shift_columns

RNG = np.random.default_rng


def as_torch(weights):
    return {name: torch.tensor(x) for name, x in weights.items()}


def test_the_paper_preset_has_the_papers_parameters_and_runs():
    paper = PRESETS["paper"]
    weights = initial_weights(paper.architecture, RNG(0))
    critic = initial_discriminator(paper.discriminator, paper.patch, (64, 512), RNG(0))
    assert (
        sum(x.size for n, x in weights.items() if n.startswith("generator") and not n.endswith(FIXED))
        == 4_367_594
    )
    assert sum(x.size for x in critic.values()) == 38_445_569
    maps = generate(
        numba_ops(3), weights, angle_features(weights, np.linspace(0, -0.4, 64), 512), np.ones((1, 512), "f4")
    )
    assert (
        discriminate(as_torch(critic), torch.tensor(maps.raw_range).tanh().expand(4, -1, -1)).isfinite().all()
    )


@pytest.mark.parametrize("ops", [numba_ops(3), TORCH], ids=["numba", "torch"])
@pytest.mark.parametrize(
    ("size", "stride", "inputs", "outputs"), [(3, 1, 4, 16), (3, 2, 16, 24), (1, 1, 8, 2), (1, 1, 5, 8)]
)
def test_convolution_matches_torchs_with_circular_padding(ops, size, stride, inputs, outputs):
    x, weight, bias = (
        RNG(1).standard_normal(shape, "f4")
        for shape in ((1, 6, 32, inputs), (size, size, inputs, outputs), outputs)
    )
    padded = F.pad(torch.tensor(x).permute(0, 3, 1, 2), (size // 2, size // 2, 0, 0), "circular")
    expected = F.conv2d(
        padded, torch.tensor(weight).permute(3, 2, 0, 1), torch.tensor(bias), stride, (size // 2, 0)
    )
    ours = ops.conv(
        *map(ops.xp.asarray, (x, weight if size == 3 else weight[0], bias)), stride=stride, activate=True
    )
    np.testing.assert_allclose(
        ours[..., :outputs], F.leaky_relu(expected, 0.2).permute(0, 2, 3, 1), atol=1e-4
    )


@pytest.mark.parametrize("ops", [numba_ops(3), TORCH], ids=["numba", "torch"])
def test_upsampling_is_the_papers_filter(ops):
    x = RNG(2).standard_normal((1, 3, 8, 16), "f4")
    expected = np.pad(
        np.pad(x.repeat(2, 1).repeat(2, 2), [(0, 0), (1, 1), (0, 0), (0, 0)], "edge"),
        [(0, 0), (0, 0), (1, 1), (0, 0)],
        "wrap",
    )
    for axis in (1, 2):  # [1, 1] then [1, 2, 1] is [1, 3, 3, 1]
        expected = np.apply_along_axis(np.convolve, axis, expected, [0.25, 0.5, 0.25], "valid")
    np.testing.assert_allclose(ops.upsample(ops.xp.asarray(x)), expected, atol=1e-5)


def test_the_seams_gradient_is_right_to_second_order():
    x, weight = (
        torch.tensor(RNG(3).standard_normal(shape), requires_grad=True)
        for shape in ((1, 2, 4, 2), (3, 3, 2, 2))
    )
    assert torch.autograd.gradcheck(TORCH.conv, (x, weight))
    assert torch.autograd.gradgradcheck(TORCH.conv, (x, weight))


def test_both_backends_invert_alike():
    model = Model.load(SHIPPED)
    metres = RNG(4).uniform(8, 12, (1, 64, 512)).astype("f4")
    elevation = model.domain.elevation[None]
    angles = model.angle_features(elevation[0], 512)
    trained = invert(
        TORCH,
        as_torch(model.weights),
        torch.tensor(metres),
        torch.tensor(elevation),
        [*map(torch.tensor, angles)],
    )
    np.testing.assert_allclose(
        invert(numba_ops(3), model.weights, metres, elevation, angles), np.stack(trained), atol=1e-3
    )


def test_a_sub_grid_turn_is_undone_by_shifting_columns():
    weights = initial_weights(PRESETS["cpu"].architecture, RNG(5))
    angles = [*map(torch.tensor, angle_features(weights, np.linspace(0, -0.4, 16), 512))]
    code = torch.ones(1, 64)
    still = generate(TORCH, as_torch(weights), angles, code).raw_range
    turned = generate(
        TORCH, as_torch(weights), angles, code, turn=torch.tensor([2 * np.pi * 48 / 512])
    ).raw_range
    assert (turned - still).abs().max() > 0.1
    np.testing.assert_allclose(shift_columns(turned, torch.tensor([48.0])), still, atol=1e-4)
    assert shift_columns(torch.tensor([[[0.0, 4, 8]]]), torch.tensor([0.25])).tolist() == [[[1, 5, 6]]]


def test_the_measurement_model_is_bernoulli_and_passes_gradients():
    torch.manual_seed(0)
    maps = Maps(
        torch.full((1, 200, 500), np.arctanh(-0.71)), torch.full((1, 200, 500), 1.0, requires_grad=True)
    )
    measured = measure(maps)
    assert 1.45 / nearness(maps).max().item() == pytest.approx(10)
    assert measured.detach().unique().tolist() == [0, pytest.approx(0.145)]
    assert (measured > 0).float().mean().item() == pytest.approx(1 / (1 + np.exp(-1)), abs=0.005)
    assert torch.autograd.grad(measured.sum(), maps.keep_logit)[0].min() > 0


def test_the_relative_loss_ignores_what_is_unknown():
    target = torch.tensor([2.0, 0, 4])
    assert relative_error(torch.tensor([3.0, 9, 4]), target, target > 0).item() == 0.25


def test_augmentation_does_nothing_at_zero_and_much_at_one():
    torch.manual_seed(0)
    image = torch.rand(6, 16, 64)
    np.testing.assert_allclose(augment(image, 0), image, atol=1e-6)
    assert ((augment(image, 1) - image).abs().mean((1, 2)) > 0.1).all()
