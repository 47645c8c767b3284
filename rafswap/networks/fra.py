"""The Facial Region-Aware branch (section 3.1): the source's lips, nose, brows and eyes reach the target's."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def regions_for(features: Tensor, regions: Tensor, sampling: str) -> Tensor:
    """The regions at the features' size: B, regions, pixels."""
    return F.interpolate(regions, features.shape[2:], mode=sampling).flatten(2)


def attend(query: Tensor, key: Tensor) -> Tensor:
    """How much each query takes from each key (eq. 2)."""
    return (query / query.shape[-1] ** 0.5 @ key.mT).softmax(-1)


class RegionTokenizer(nn.Module):
    """Pool a feature map into one token for each facial region (eq. 1)."""

    def __init__(self, channels: int, width: int, sampling: str = "area") -> None:
        super().__init__()
        self.sampling = sampling
        self.embed = nn.Linear(channels, width)

    def forward(self, features: Tensor, regions: Tensor) -> Tensor:
        regions = regions_for(features, regions, self.sampling)
        area = regions.sum(-1, keepdim=True).clamp_min(1e-3)  # a hidden region pools to zero
        return self.embed(regions / area @ features.flatten(2).mT)


class TransformerLayer(nn.Module):
    """Let the tokens of all regions and scales inform one another (eq. 2 to 4)."""

    def __init__(self, width: int, heads: int, hidden: int, qkv_bias: bool = False) -> None:
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width, qkv_bias)
        self.merge = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, hidden), nn.GELU("tanh"), nn.Linear(hidden, width)
        )

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        query, key, value = self.qkv(self.norm(tokens)).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attention = attend(query, key)  # B, heads, tokens, tokens
        tokens = tokens + self.merge((attention @ value).transpose(1, 2).flatten(2))
        return tokens + self.feed_forward(tokens), attention


class NonLocalLayer(nn.Module):
    """Table 5's rival of the transformer (Wang et al. 2018): one head at half the width, no norm and no FFN."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.qkv = nn.Linear(width, 3 * (width // 2))
        self.merge = nn.Linear(width // 2, width)

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        query, key, value = self.qkv(tokens).chunk(3, -1)
        attention = attend(query, key)
        return tokens + self.merge(attention @ value), attention[:, None]


class RegionProjector(nn.Module):
    """Let each pixel in the target's regions take what it needs from the tokens (eq. 5)."""

    def __init__(self, width: int, sampling: str = "area", bias: bool = True, query_gain: float = 1) -> None:
        super().__init__()
        self.sampling, self.gain = sampling, query_gain
        self.query, self.key = (nn.Linear(width, width, bias) for _ in range(2))
        self.value = nn.Linear(width, width)

    def forward(self, features: Tensor, regions: Tensor, tokens: Tensor) -> Tensor:
        taken = self.attention(features, regions, tokens).mT @ self.value(tokens)
        return features + taken.mT.reshape(features.shape)

    def attention(self, features: Tensor, regions: Tensor, tokens: Tensor) -> Tensor:
        """How much each pixel takes of each token: B, tokens, pixels."""
        inside = regions_for(features, regions, self.sampling).sum(1, keepdim=True)  # B, 1, pixels
        queries = self.query((features.flatten(2) * (self.gain * inside)).mT)  # B, pixels, width
        return attend(queries, self.key(tokens)).mT * inside.clamp_max(1)


class FRA(nn.Module):
    def __init__(
        self,
        channels: Sequence[int],
        width: int,
        layers: int,
        heads: int,
        hidden: int,
        *,
        non_local: bool = False,
        sampling: str = "area",
        qkv_bias: bool = False,
        projector_bias: bool = True,
        query_gain: float = 1,
    ) -> None:
        super().__init__()
        self.tokenizers = nn.ModuleList(RegionTokenizer(count, width, sampling) for count in channels)
        self.transformer = nn.ModuleList(
            NonLocalLayer(width) if non_local else TransformerLayer(width, heads, hidden, qkv_bias)
            for _ in range(layers)
        )
        self.projectors = nn.ModuleList(RegionProjector(width, sampling, projector_bias, query_gain) for _ in channels)

    def read(self, source: list[Tensor], regions: Tensor) -> tuple[Tensor, Tensor]:
        """The source's mixed tokens (B, scales × regions, width), and their attention (B, layers, heads, ...)."""
        tokens = torch.cat([tokenize(x, regions) for tokenize, x in zip(self.tokenizers, source, strict=True)], 1)
        attentions = []
        for layer in self.transformer:
            tokens, attention = layer(tokens)
            attentions.append(attention)
        batch, count, _ = tokens.shape
        return tokens, torch.stack(attentions, 1) if attentions else tokens.new_empty(batch, 0, 0, count, count)

    def forward(self, tokens: Tensor, target: list[Tensor], regions: Tensor) -> list[Tensor]:
        scales = zip(self.projectors, target, tokens.chunk(len(target), 1), strict=True)
        return [project(x, regions, own) for project, x, own in scales]
