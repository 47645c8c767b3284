"""Fuse the source's identity into the target's features, locally and globally, and read styles from them."""

from collections.abc import Sequence

import torch
from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from torch import Tensor, nn

from rafswap.networks.fra import FRA
from rafswap.networks.stylegan2 import EqualisedLinear


class SFA(nn.Module):
    """The Source Feature-Adaptive branch: what the source looks like as a whole (eq. 6)."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.mlp = nn.Sequential(nn.Linear(channels, width), nn.ReLU(), nn.Linear(width, width))

    def forward(self, smallest: Tensor) -> Tensor:
        return self.mlp(smallest.mean((2, 3)))[..., None, None]


class StyleHead(nn.Module):
    """Halve a feature map until it is one style vector, as pSp does."""

    def __init__(self, width: int, size: int) -> None:
        super().__init__()
        self.convs = nn.Sequential()
        for _ in range(size.bit_length() - 1):
            self.convs.extend([nn.Conv2d(width, width, 3, 2, 1), nn.LeakyReLU()])
            nn.init.kaiming_normal_(self.convs[-2].get_parameter("weight"))
        self.linear = EqualisedLinear(width, width)

    def forward(self, features: Tensor) -> Tensor:
        return self.linear(self.convs(features).flatten(1))


class Fusion(ModelMixin, ConfigMixin):
    """`channels` and `sizes` describe the encoder's scales; `style_scales` says which one each style reads."""

    @register_to_config
    def __init__(
        self,
        channels: Sequence[int] = (24, 48, 64),
        sizes: Sequence[int] = (32, 16, 8),
        width: int = 48,
        layers: int = 1,
        heads: int = 4,
        hidden: int = 96,
        style_scales: Sequence[int] = (2, 2, 2, 1, 1, 1, 1, 0),
    ) -> None:
        super().__init__()
        self.laterals = nn.ModuleList(
            nn.Identity() if count == width else nn.Conv2d(count, width, 1) for count in channels
        )
        self.fra = FRA(channels, width, layers, heads, hidden)
        self.sfa = SFA(channels[-1], width)
        self.style_heads = nn.ModuleList(StyleHead(width, sizes[scale]) for scale in style_scales)

    def forward(
        self, source: list[Tensor], target: list[Tensor], source_regions: Tensor, target_regions: Tensor
    ) -> tuple[list[Tensor], Tensor]:
        """The fused features, and the styles: B, heads, width."""
        target = [lateral(x) for lateral, x in zip(self.laterals, target, strict=True)]
        overall = self.sfa(source[-1])
        fused = [local + overall for local in self.fra(source, target, source_regions, target_regions)]
        heads = zip(self.style_heads, self.config["style_scales"], strict=True)
        return fused, torch.stack([head(fused[scale]) for head, scale in heads], 1)
