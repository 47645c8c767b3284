"""A subclass for each layer that has a shortcut. None adds a weight, and each falls back where its way is slower."""

import math
from collections.abc import Callable, Collection
from itertools import groupby

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from rafswap.networks.fra import RegionProjector, regions_for
from rafswap.networks.rafswap import encoder, fusion
from rafswap.networks.rafswap.fusion import Identity, StyleHead
from rafswap.networks.rafswap.generator import Block, BlockOutput
from rafswap.networks.rafswap.mask import Merge
from rafswap.networks.rafswap.shortcuts.convolutions import (
    add_repeated,
    convolve,
    convolve_enlarged,
    may_shortcut,
    room,
)
from rafswap.networks.rafswap.stylegan2 import StyledConv, ToImage

BAND = 88  # rows


class FastConv2d(nn.Conv2d):
    def forward(self, x: Tensor) -> Tensor:
        if (self.kernel_size, self.padding) != ((3, 3), (1, 1)):
            return super().forward(x)
        return convolve(x, self.weight, self.bias, self.stride[0])


class FastStyledConv(StyledConv):
    def filter(self, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        return super().filter(x, weight, bias) if self.up else convolve(x, weight, bias)

    def for_bands(self, style: Tensor) -> Callable[[Tensor, int], Tensor]:
        """The layer for one style, with all gains in its filter. It takes some rows, and its output's first row."""
        weight, gain, demodulation = self.modulate(style)
        weight = weight * (math.sqrt(2) * demodulation.T * gain)[..., None, None]
        bias, noise = math.sqrt(2) * self.bias, math.sqrt(2) * self.noise_gain * self.noise

        def layer(x: Tensor, top: int) -> Tensor:
            x = self.filter(x, weight, bias)
            return F.leaky_relu_(x.add_(noise[:, :, top : top + x.shape[2]]), 0.2)

        return layer


class FastToImage(ToImage):
    def forward(self, x: Tensor, style: Tensor) -> Tensor:
        if len(x) > 1:
            return super().forward(x, style)
        return F.conv2d(x, self.modulate(style)[0, ..., None, None], self.bias).float()


class BandedBlock(Block):
    up: FastStyledConv
    conv: FastStyledConv

    def forward(self, x: Tensor, styles: Tensor, guide: Tensor | None, kept: Collection[int]) -> BlockOutput:
        if guide is None and len(x) == 1 and x.shape[2] >= BAND and may_shortcut(x, styles, self.up.weight):
            return self.in_bands(x, styles, kept)
        return super().forward(x, styles, guide, kept)

    def in_bands(self, x: Tensor, styles: Tensor, kept: Collection[int]) -> BlockOutput:
        """The same, a few rows at a time: fresh memory for a whole 1024 px map costs as much as convolving it."""
        up, conv, size = self.up.for_bands(styles[:, 0]), self.conv.for_bands(styles[:, 1]), 2 * x.shape[2]
        details, layers = [], {layer: room(1, size, size, len(self.conv.weight)).movedim(-1, 1) for layer in kept}
        for top in range(0, size, BAND):
            wide, near = max(top - 4, 0), max(top - 2, 0)  # each layer spoils up to two rows at a cut edge
            first = up(x[:, :, wide // 2 : (top + BAND + 4) // 2], wide)[:, :, near - wide : top + BAND + 2 - wide]
            bands = [y[:, :, top - near : top - near + BAND] for y in (first, conv(first, near))]
            details.append(self.to_image(bands[1], styles[:, 2]))
            for layer, whole in layers.items():
                whole[:, :, top : top + BAND] = bands[layer]
        return torch.cat(details, 2), layers


class FastMerge(Merge):
    """It does not enlarge the maps.

    However large a cell becomes, it has only three kinds of row and of column: the first, the inner ones and the
    last. So each size of map is convolved as if it were enlarged three times at most, and the inner kind is repeated.
    """

    def forward(self, maps: list[Tensor]) -> Tensor:  # type: ignore[override]
        levels = [torch.cat(list(level), 1) for _, level in groupby(maps, lambda x: x.shape[-1])]
        weights = self.scaled().split([x.shape[1] for x in levels], 1)
        total = None
        for x, weight in zip(levels, weights, strict=True):
            part = convolve_enlarged(x, weight, min(3, maps[-1].shape[-1] // x.shape[-1]))
            total = part if total is None else add_repeated(part, total)
        assert total is not None
        return total.add_(self.bias[:, None, None])


class FastProjector(RegionProjector):
    """The query's layer is applied to the four keys, which gives the same scores as applying it to every pixel."""

    def attention(self, features: Tensor, regions: Tensor, tokens: Tensor) -> Tensor:
        inside = regions_for(features, regions, self.sampling).sum(1, keepdim=True)  # B, 1, pixels
        keys = self.key(tokens) / tokens.shape[-1] ** 0.5
        scores = keys @ self.query.weight @ features.flatten(2) * (self.gain * inside)  # B, tokens, pixels
        if self.query.bias is not None:
            scores = scores + keys @ self.query.bias[:, None]
        return scores.softmax(1) * inside.clamp_max(1)


class HierarchicalEncoder(encoder.HierarchicalEncoder):  # a part saves itself under its class's name
    def first_stage(self, faces: Tensor) -> Tensor:
        """One face at a time, since two faces' largest maps would need fresh memory."""
        whole = super().first_stage
        return (
            whole(faces) if self.training or not may_shortcut(faces) else torch.cat([whole(x) for x in faces.split(1)])
        )


class Fusion(fusion.Fusion):
    """The paper's 512 channels at the largest scale mix only 133 maps: the encoder's 128, the four tokens' attention
    and a constant. So the mixture is folded into the first filters of that scale's heads, once for a source.
    """

    def read(self, source: list[Tensor], regions: Tensor) -> Identity:
        identity = super().read(source, regions)
        saves = len(identity.overall) == 1 and self.config["width"] >= 3 * self.config["channels"][0]
        if not (
            saves and identity.tokens is not None and self.sfa and not self.adain and may_shortcut(identity.tokens)
        ):
            return identity
        weight, bias = self.laterals[0].parameters()
        values = self.get_submodule("fra.projectors.0.value")(identity.tokens[0, : regions.shape[1]])
        mixture = torch.cat([weight.flatten(1).T, values, bias + self.sfa.mlp(identity.overall)])  # maps, width
        filters = {
            index: F.conv2d(head.get_parameter("convs.0.weight"), mixture[..., None, None])
            for index, head in enumerate(self.style_heads)
            if self.config["style_scales"][index] == 0
        }
        return identity._replace(filters=filters)

    def forward(self, identity: Identity, target: list[Tensor], regions: Tensor) -> tuple[list[Tensor], Tensor]:
        if not identity.filters or identity.tokens is None:
            return super().forward(identity, target, regions)
        wide = [lateral(x) for lateral, x in zip(self.laterals, target, strict=True)]
        attention = self.get_submodule("fra.projectors.0").attention(
            wide[0], regions, identity.tokens[:, : regions.shape[1]]
        )
        maps = [target[0], attention.unflatten(2, target[0].shape[2:]), torch.ones_like(target[0][:, :1])]
        few = torch.cat(maps, 1).contiguous(memory_format=torch.channels_last)
        fused = self.fuse(identity, wide, regions)

        def style(index: int, head: nn.Module) -> Tensor:
            assert isinstance(head, StyleHead)
            if index not in identity.filters:
                return head(fused[self.config["style_scales"][index]])
            x = convolve(few, identity.filters[index], head.convs[0].get_parameter("bias"), stride=2)
            return head.linear(head.convs[1:](x).flatten(1))

        return fused, self.stacked([style(*numbered) for numbered in enumerate(self.style_heads)])


SHORTCUTS = {
    kind.__mro__[1]: kind
    for kind in (
        FastConv2d,
        FastStyledConv,
        FastToImage,
        BandedBlock,
        FastMerge,
        FastProjector,
        HierarchicalEncoder,
        Fusion,
    )
}


def apply_shortcuts(network: nn.Module) -> None:
    """Works in place, and leaves the weights and their names as they are."""
    for layer in network.modules():
        layer.__class__ = SHORTCUTS.get(type(layer), type(layer))
