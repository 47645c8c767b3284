"""Losses and their ground truth."""

import cv2
import numpy as np
import pytest
import torch
from PIL import Image
from scipy.spatial.transform import Rotation

from rafswap.geometry.mesh import mean_face
from rafswap.geometry.warp import centres, warp
from rafswap.imaging.arrays import planes
from rafswap.networks.rafswap.retouch import MAPS, flow_from
from rafswap.training.losses.discriminator import SwapDiscriminator, pose_and_expression_errors
from rafswap.training.losses.fsgan import Discriminator
from rafswap.training.recipes.fsgan import poisson
from rafswap.training.recipes.swap import follow


def test_training_follows_a_flow_as_a_swap_does(target, change):
    torch.manual_seed(0)
    pixels, support = np.asarray(Image.open(target).resize((96, 96)), np.float32), torch.zeros(1, 1, 96, 96)
    support[..., 24:72, 24:72] = 1
    flow = flow_from(3 * torch.randn(1, MAPS + 2, 32, 32), support, 20)
    moved = warp(pixels, centres(96) + 96 * flow[0].numpy())
    assert (follow(planes(pixels)[None], flow)[0] - planes(moved)).abs().mean() < 0.1 < change(moved, pixels).mean()
    assert 96 * (flow * (1 - support)).abs().max() < 1 < 96 * flow.abs().max()  # a cover is not dragged into the face
    assert not flow_from(torch.randn(1, MAPS, 32, 32), support, 20).any()


def test_the_errors_measure_a_pitch_and_an_opened_mouth():
    still = mean_face() @ Rotation.from_euler("y", 25, degrees=True).as_matrix()
    nodded, opened = still @ Rotation.from_euler("x", 0.05).as_matrix(), still.copy()
    opened[14, 1] += 0.04
    wanted, *meshes = (torch.tensor(x[None], dtype=torch.float32) for x in (still, 2 * still + 1, nodded, opened))
    measured = [[float(distance) for distance in pose_and_expression_errors(mesh, wanted)] for mesh in meshes]
    assert np.allclose(measured, [[0, 0], [0.05, 0], [0, 0.045]], atol=0.002)


def test_each_of_the_discriminators_losses_reaches_only_its_owner():
    torch.manual_seed(0)
    discriminator = SwapDiscriminator(4)
    made = [torch.randn(2, count, 8, 8, requires_grad=True) for count in (52, 8, 16)]
    losses = discriminator(made, [x.detach() + 1 for x in made], [torch.ones(2, 1, 16, 16)] * 3)
    weights = [made[0], next(discriminator.parameters())]
    reached = [[grad is not None for grad in torch.autograd.grad(loss, weights, allow_unused=True)] for loss in losses]
    assert reached == [[True, False], [False, True]]


def test_each_adversarial_loss_reaches_only_its_owner():
    torch.manual_seed(0)
    discriminator, result = Discriminator(4), torch.rand(2, 3, 32, 32, requires_grad=True)
    weights = [result, discriminator.layers[0].weight]
    reached = [
        torch.autograd.grad(loss, weights, allow_unused=True) for loss in discriminator(result, 1 - result.detach())
    ]
    assert [[gradient is not None for gradient in pair] for pair in reached] == [[True, False], [False, True]]


@pytest.mark.parametrize("seed", range(4))
def test_poisson_keeps_the_faces_detail_and_meets_the_target(seed):
    rng = np.random.default_rng(seed)
    face, target = rng.integers(60, 90, (40, 40, 3), np.uint8), rng.integers(130, 170, (40, 40, 3), np.uint8)
    mask = cv2.circle(np.zeros((40, 40), np.float32), rng.integers(10, 30, 2).tolist(), 14, 1, -1)
    blended, inner = poisson(face, target, mask), cv2.erode(mask, np.ones((3, 3)), borderValue=0) > 0
    assert np.array_equal(blended[~inner], target[~inner])
    assert np.abs(cv2.Laplacian(blended.astype(float) - face, -1)[inner]).max() <= 4  # rounding
