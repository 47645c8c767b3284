"""The face mesh: a guess from the whole crop, corrected by looking at where each point landed."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from rafswap.networks.resampling import sample
from rafswap.networks.resnet import conv_norm_relu


class Correction(nn.Module):
    """How far each point should move, judged from the features under it."""

    def __init__(self, points: int, channels: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(channels, channels)
        self.which = nn.Parameter(torch.zeros(points, channels))
        self.weight = nn.Parameter(torch.zeros(points, channels, 3))

    def forward(self, features: Tensor, mesh: Tensor) -> Tensor:
        where = mesh[:, None, :, :2].detach().to(features.dtype)
        seen = sample(features, where)[:, :, 0].mT  # B, points, channels
        return 0.03 * torch.einsum("bpc,pcd->bpd", F.relu(self.hidden(seen) + self.which), self.weight)


class MeshHead(nn.Module):
    """Meshes that lie in the span of the training meshes' principal components. The crop spans [-1, 1]."""

    mean: Tensor
    basis: Tensor
    spread: Tensor

    def __init__(self, width: int, cells: int, points: int, components: int, corrections: int) -> None:
        super().__init__()
        self.squeeze = conv_norm_relu(4 * width, width // 2, 1)
        self.guess = nn.Linear(width // 2 * cells, components)
        self.corrections = nn.ModuleList(Correction(points, width) for _ in range(corrections))
        self.register_buffer("mean", torch.zeros(points, 3))
        self.register_buffer("basis", torch.zeros(components, points * 3))  # orthonormal rows
        self.register_buffer("spread", torch.ones(components))
        nn.init.zeros_(self.guess.weight)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        """The mesh after the guess and after each correction: B, stages, points, 3."""
        weights = 0.25 * self.guess(self.squeeze(coarse).flatten(1)) * self.spread
        meshes = [self.mean + (weights @ self.basis).unflatten(1, (-1, 3))]
        for correction in self.corrections:
            step = correction(fine, meshes[-1]).flatten(1) @ self.basis.T @ self.basis
            meshes.append(meshes[-1] + step.unflatten(1, (-1, 3)))
        return torch.stack(meshes, 1)
