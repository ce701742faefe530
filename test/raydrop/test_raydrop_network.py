"""The networks against the paper's figures and against plain torch."""

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from lidar_sim_ros.raydrop.learning.augment import augment
from lidar_sim_ros.raydrop.learning.discriminator import discriminate, initial_discriminator
from lidar_sim_ros.raydrop.learning.presets import PRESETS
from lidar_sim_ros.raydrop.model import Model
from lidar_sim_ros.raydrop.network import features
from lidar_sim_ros.raydrop.network.architecture import FIXED, initial_weights
from lidar_sim_ros.raydrop.network.encoder import invert
from lidar_sim_ros.raydrop.network.generator import Maps, angle_features, generate
from lidar_sim_ros.raydrop.network.measurement import draw_returns, log_range
from lidar_sim_ros.raydrop.network.numba_ops import numba_ops
from lidar_sim_ros.raydrop.network.torch_ops import TORCH, shift_columns
from lidar_sim_ros.raydrop.network.upsampler import upsampled

RNG = np.random.default_rng


def as_torch(weights):
    return {name: torch.tensor(x) for name, x in weights.items()}


def test_the_paper_preset_has_the_papers_parameters_and_runs():
    paper = PRESETS["paper"]
    weights = initial_weights(paper.architecture, RNG(0))
    critic = initial_discriminator(paper.discriminator, paper.patch, (1, 64, 512), RNG(0))
    assert (
        sum(
            x.size
            for n, x in weights.items()
            if n.startswith("generator") and not n.endswith(FIXED) and ".reflectance" not in n
        )
        == 4_367_594
    )
    assert sum(x.size for x in critic.values()) == 38_445_569
    maps = generate(
        numba_ops(3),
        weights,
        angle_features(weights, np.linspace(0, -0.4, 64), 512, 1),
        np.ones((1, 512), "f4"),
    )
    assert (
        discriminate(as_torch(critic), torch.tensor(maps.raw_range).tanh().expand(4, 1, -1, -1))
        .isfinite()
        .all()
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
    plus = RNG(3).standard_normal(expected.shape, "f4")
    np.testing.assert_allclose(
        ops.upsample(*map(ops.xp.asarray, (x, plus.copy()))), expected + plus, atol=1e-5
    )


def test_the_seams_gradient_is_right_to_second_order():
    x, weight = (
        torch.tensor(RNG(3).standard_normal(shape), requires_grad=True)
        for shape in ((1, 2, 4, 2), (3, 3, 2, 2))
    )
    assert torch.autograd.gradcheck(TORCH.conv, (x, weight))
    assert torch.autograd.gradgradcheck(TORCH.conv, (x, weight))


def test_both_backends_invert_alike():
    model = Model.load()
    inverse, reflectance = RNG(4).uniform(0.08, 0.12, (2, 32, 512)).astype("f4")
    elevation = np.linspace(0.2, -0.3, 32, dtype="f4")
    seen = model.features(inverse, reflectance, elevation)
    angles = model.angle_features(elevation, 512)
    trained = invert(TORCH, as_torch(model.weights), torch.tensor(seen), [*map(torch.tensor, angles)])
    np.testing.assert_allclose(
        invert(numba_ops(3), model.weights, seen, angles), np.stack(trained), atol=2e-3
    )


@pytest.mark.parametrize("patch", [1, 2])
@pytest.mark.parametrize("has_reflectance", [True, False])
def test_features_in_lanes_are_those_of_single_pixels_in_the_order_of_torchs_patches(patch, has_reflectance):
    metres = RNG(6).uniform(2, 30, (4, 16)).astype("f4")
    reflectance = RNG(7).uniform(-0.2, 1, (4, 16)).clip(0).astype("f4") if has_reflectance else None
    elevation = np.linspace(0.2, -0.3, 4, dtype="f4")
    surfaces = features.surfaces_of(np, metres, reflectance, elevation)
    single = np.array(
        [[features.pixel_features(surfaces, y + 3, x + 3) for x in range(16)] for y in range(4)]
    )
    folded = F.pixel_unshuffle(torch.tensor(single).permute(2, 0, 1)[:, None], patch)  # feature, pixel, y, x
    expected = folded.permute(2, 3, 1, 0).flatten(2)
    np.testing.assert_allclose(
        features.features(metres, reflectance, elevation, patch)[0], expected, atol=1e-4
    )
    assert np.abs(single).max() < 3


def test_the_upsampler_keeps_an_edge_that_interpolation_smears():
    log_metres = torch.full((1, 8, 32), np.log(20.0))
    log_metres[:, :, 8:16] = np.log(5.0)
    elevation = torch.linspace(0.02, -0.1, 8)[None]
    dense = upsampled(as_torch(Model.load().weights), log_metres, torch.ones(1, 8, 32), elevation, 4).exp()
    bilinear = F.interpolate(log_metres[None], scale_factor=4, mode="bilinear")[0].exp()
    assert dense.shape == (1, 32, 128)
    assert ((dense > 6) & (dense < 17)).sum() < 0.6 * ((bilinear > 6) & (bilinear < 17)).sum()


def test_a_sub_grid_turn_is_undone_by_shifting_columns():
    weights = initial_weights(PRESETS["cpu"].architecture, RNG(5))
    angles = [*map(torch.tensor, angle_features(weights, np.linspace(0, -0.4, 16), 512, 2))]
    code = torch.ones(1, 32)
    still = generate(TORCH, as_torch(weights), angles, code).raw_range
    turned = generate(
        TORCH, as_torch(weights), angles, code, turn=torch.tensor([2 * np.pi * 48 / 512])
    ).raw_range
    assert (turned - still).abs().max() > 0.1
    np.testing.assert_allclose(shift_columns(turned, torch.tensor([48.0])), still, atol=1e-4)
    assert shift_columns(torch.tensor([[[0.0, 4, 8]]]), torch.tensor([0.25])).tolist() == [[[1, 5, 6]]]


def test_the_measurement_model_is_bernoulli_and_passes_gradients():
    torch.manual_seed(0)
    keep_logit = torch.full((1, 200, 500), 1.0, requires_grad=True)
    returned = draw_returns(keep_logit)
    assert returned.detach().unique().tolist() == [0, 1]
    assert returned.mean().item() == pytest.approx(1 / (1 + np.exp(-1)), abs=0.005)
    assert torch.autograd.grad(returned.sum(), keep_logit)[0].min() > 0


def test_an_inverted_range_is_corrected_most_beside_an_edge_even_across_the_seam():
    start = torch.zeros(1, 4, 32)
    start[..., :8] = 1
    change = (log_range(Maps(torch.ones(1, 4, 32), None), start) - start)[0, 0]
    assert change[[7, 8, 31, 20]].tolist() == pytest.approx([1.05, 1.05, 1.05, 0.05])


def test_augmentation_does_nothing_at_zero_and_much_at_one():
    torch.manual_seed(0)
    image = torch.rand(6, 2, 16, 64)
    np.testing.assert_allclose(augment(image, 0), image, atol=1e-6)
    assert ((augment(image, 1) - image).abs().mean((1, 2, 3)) > 0.1).all()
