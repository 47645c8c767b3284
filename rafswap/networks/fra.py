"""The Facial Region-Aware branch (section 3.1): the source's lips, nose, brows and eyes reach the target's."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def regions_for(features: Tensor, regions: Tensor) -> Tensor:
    """The share of each feature's cell that each region covers: B, regions, pixels."""
    return F.adaptive_avg_pool2d(regions, (features.shape[2], features.shape[3])).flatten(2)


class RegionTokenizer(nn.Module):
    """Pool a feature map into one token for each facial region (eq. 1)."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.embed = nn.Linear(channels, width)

    def forward(self, features: Tensor, regions: Tensor) -> Tensor:
        regions = regions_for(features, regions)
        area = regions.sum(-1, keepdim=True).clamp_min(1e-3)  # a hidden region pools to zero
        return self.embed(regions @ features.flatten(2).mT / area)


class TransformerLayer(nn.Module):
    """Let the tokens of all regions and scales inform one another (eq. 2 to 4)."""

    def __init__(self, width: int, heads: int, hidden: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width, bias=False)
        self.merge = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, hidden), nn.GELU("tanh"), nn.Linear(hidden, width)
        )

    def forward(self, tokens: Tensor) -> Tensor:
        query, key, value = self.qkv(self.norm(tokens)).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = F.scaled_dot_product_attention(query, key, value)  # B, heads, tokens, width / heads
        tokens = tokens + self.merge(attended.transpose(1, 2).flatten(2))
        return tokens + self.feed_forward(tokens)


class RegionProjector(nn.Module):
    """Let each pixel in the target's regions take what it needs from the tokens (eq. 5)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.key, self.value = (nn.Linear(width, width) for _ in range(3))

    def forward(self, features: Tensor, regions: Tensor, tokens: Tensor) -> Tensor:
        inside = regions_for(features, regions).sum(1)[..., None]  # B, pixels, 1
        query = self.query(features.flatten(2).mT * inside)
        taken = F.scaled_dot_product_attention(query, self.key(tokens), self.value(tokens))
        return features + (taken * inside).mT.reshape(features.shape)


class FRA(nn.Module):
    def __init__(self, channels: Sequence[int], width: int, layers: int, heads: int, hidden: int) -> None:
        super().__init__()
        self.tokenizers = nn.ModuleList(RegionTokenizer(count, width) for count in channels)
        self.transformer = nn.Sequential(*(TransformerLayer(width, heads, hidden) for _ in range(layers)))
        self.projectors = nn.ModuleList(RegionProjector(width) for _ in channels)

    def forward(
        self, source: list[Tensor], target: list[Tensor], source_regions: Tensor, target_regions: Tensor
    ) -> list[Tensor]:
        tokens = [tokenize(x, source_regions) for tokenize, x in zip(self.tokenizers, source, strict=True)]
        mixed = self.transformer(torch.cat(tokens, 1)).chunk(len(tokens), 1)  # for each scale: B, regions, width
        scales = zip(self.projectors, target, mixed, strict=True)
        return [project(x, target_regions, own) for project, x, own in scales]
