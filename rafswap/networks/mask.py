"""The Face Mask Predictor (section 3.3): a soft mask from the generator's features, learned without labels."""

from collections.abc import Sequence
from itertools import groupby, product

import torch
import torch.nn.functional as F
from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from torch import Tensor, nn

from rafswap.networks.shortcuts import convolve
from rafswap.networks.stylegan2 import EqualisedConv, act


class Merge(EqualisedConv):
    """A 3×3 convolution of maps that are enlarged by nearest neighbour and joined, without enlarging them.

    However large a cell becomes, it has only three kinds of row and of column: the first, the inner ones and the
    last. So each size of map is convolved as if it were enlarged three times at most, and the inner kind is repeated.
    """

    def forward(self, maps: list[Tensor]) -> Tensor:  # type: ignore[override]
        """The maps come smallest first."""
        levels = [torch.cat(list(level), 1) for _, level in groupby(maps, lambda x: x.shape[-1])]
        weights = self.scaled().split([x.shape[1] for x in levels], 1)
        total = None
        for x, weight in zip(levels, weights, strict=True):
            part = convolve_enlarged(x, weight, min(3, maps[-1].shape[-1] // x.shape[-1]))
            total = part if total is None else add_repeated(part, total)
        assert total is not None
        return total.add_(self.bias[:, None, None])


def convolve_enlarged(x: Tensor, weight: Tensor, factor: int) -> Tensor:
    if factor == 1:
        return convolve(x, weight)
    spread = F.avg_pool2d(F.pad(weight.flip(2, 3), [factor - 1] * 4), factor, 1) * factor**2
    return F.conv_transpose2d(x, spread.transpose(0, 1), stride=factor, padding=1)


def add_repeated(fine: Tensor, coarse: Tensor) -> Tensor:
    """Add a picture of 3×3 cells to one with larger cells, or two of one size. It works in place."""
    if fine.shape == coarse.shape:
        return fine.add_(coarse)
    cells = coarse.shape[-1] // 3
    large, small = (x.unflatten(3, (cells, -1)).unflatten(2, (cells, -1)) for x in (fine, coarse))
    for rows, columns in product([slice(1), slice(1, -1), slice(-1, None)], repeat=2):
        large[..., rows, :, columns] += small[..., rows, :, columns]
    return fine


class MaskPredictor(ModelMixin, ConfigMixin):
    """It reads one of the generator's layers in `every`, which have `channels`.

    Without `hidden` it is the one of the paper's text. With it, it is the authors' released one, which enlarges by
    nearest neighbour and ends in two 3×3 convolutions.
    """

    fixed: Tensor | None

    @register_to_config
    def __init__(
        self,
        channels: Sequence[int] = (64, 48, 32),
        bottleneck: int = 8,
        every: int = 2,
        hidden: int = 0,
        use_fmp: bool = True,
    ) -> None:
        super().__init__()
        self.taps = range(every - 1, every * len(channels), every)
        self.register_buffer("fixed", None if use_fmp else torch.ones(1))  # the mask, where none is predicted
        if not use_fmp:
            return
        self.bottlenecks = nn.ModuleList(EqualisedConv(count, bottleneck, 3) for count in channels)
        self.merge = Merge(bottleneck * len(channels), hidden, 3) if hidden else None
        if hidden:
            self.to_mask = EqualisedConv(hidden, 1, 3)
        else:
            self.to_mask = EqualisedConv(bottleneck * len(channels), 1, 1, bias=3)
            nn.init.zeros_(self.to_mask.weight)

    def forward(self, features: list[Tensor]) -> Tensor:
        if self.fixed is not None:
            return self.fixed.expand_as(features[-1][:, :1]).clone()
        narrow = [act(conv(x)) for conv, x in zip(self.bottlenecks, features, strict=True)]
        if self.merge:
            return self.to_mask(act(self.merge(narrow))).sigmoid()
        enlarged = [F.interpolate(x, features[-1].shape[-2:], mode="bilinear") for x in narrow]
        return self.to_mask(torch.cat(enlarged, 1)).sigmoid()
