"""Add what the composite still lacks of the source's identity, as a little shading and a little flow.

The residual lies on the UV map, where a pixel is the same spot on every face, so one linear layer serves all poses.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from rafswap.networks.resampling import sample


class Residual(NamedTuple):
    maps: Tensor  # B, 3, H, W in the crop: brightness, and flow across and down
    embedding_gap: Tensor  # B, identity: what it was decoded from


class IdentityResidual(nn.Module):
    """It decodes half of the UV map and mirrors it, which cannot turn the head or tilt the light."""

    def __init__(self, inputs: int, identity: int, cells: int) -> None:
        super().__init__()
        self.cells = cells
        self.present = nn.Parameter(torch.full((inputs,), 0.45))  # how far the composite's embedding counts
        self.lack = nn.Linear(inputs, identity)  # to the embedding gap; model folders store these three names
        self.draw = nn.Linear(identity, 3 * cells * cells // 2, bias=False)
        nn.init.zeros_(self.draw.weight)

    def forward(self, source: Tensor, composite: Tensor, uv: Tensor) -> Residual:
        """Both embeddings are B, inputs. `uv` (B, 2, H, W) gives each pixel's place on a UV map of side 1."""
        embedding_gap = self.lack(source - self.present * composite)
        half = self.draw(embedding_gap).float().unflatten(1, (3, self.cells, -1)) / embedding_gap.shape[1] ** 0.5
        whole = torch.cat([half, half.flip(3) * half.new_tensor([1, -1, 1])[:, None, None]], 3)
        grid = 2 * uv.permute(0, 2, 3, 1) - 1
        return Residual(sample(whole, grid, "bicubic"), embedding_gap.float())
