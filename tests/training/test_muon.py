"""Muon's step."""

import pytest
import torch

from rafswap.training.muon import Muon, orthogonalised


@pytest.mark.parametrize("shape", [(6, 40), (40, 6)])
def test_muons_step_is_about_as_long_in_every_direction(shape):
    torch.manual_seed(0)
    gradient = torch.randn(shape) * torch.logspace(0, -1, shape[1]) * torch.logspace(0, -1, shape[0])[:, None]
    step = orthogonalised(gradient)
    assert torch.linalg.cond(step) < 2 < 5 < torch.linalg.cond(gradient) and (step * gradient).sum() > 0


def test_muon_leaves_unmarked_groups_to_adamw():
    torch.manual_seed(0)
    weights, gradient = [torch.ones(4, 6, requires_grad=True) for _ in range(3)], torch.randn(4, 6)
    for weight in weights:
        weight.grad = gradient.clone()
    Muon([{"params": weights[:1], "orthogonal": True}, {"params": weights[1:2]}]).step()
    torch.optim.AdamW(weights[2:]).step()
    assert torch.equal(weights[1], weights[2]) and not torch.allclose(weights[0], weights[2])
