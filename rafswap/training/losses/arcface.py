"""ArcFace's IR-SE50 (Deng et al. 2019), frozen, for the paper's identity loss."""

from pathlib import Path

import torch.nn.functional as F
from torch import Tensor, nn

from rafswap.hub.published import read_file, slots_of, take
from rafswap.networks.rafswap.encoder import HierarchicalEncoder


class ArcFace(nn.Module):
    """`weights` is model_ir_se50.pth."""

    def __init__(self, weights: Path | None = None) -> None:
        super().__init__()
        self.encoder = HierarchicalEncoder(112, (64, 128, 256, 512), (3, 4, 14, 3))
        self.output_layer = nn.Sequential(
            nn.BatchNorm2d(512), nn.Identity(), nn.Flatten(), nn.Linear(512 * 7 * 7, 512), nn.BatchNorm1d(512)
        )
        if weights:
            take(self, slots_of(self), read_file(weights), weights, prefix="encoder.")
        self.eval().requires_grad_(False)

    def forward(self, heads: Tensor) -> Tensor:
        """Unit identity vectors of crops in CelebA-HQ's framing."""
        faces = F.adaptive_avg_pool2d(F.adaptive_avg_pool2d(heads, 256)[:, :, 35:223, 32:220], 112)
        return F.normalize(self.output_layer(self.encoder(faces)[-1]).float())
