"""The Face Mask Predictor (section 3.3): a soft mask from the generator's features, learned without labels."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from torch import Tensor, nn

from rafswap.networks.rafswap.stylegan2 import EqualisedConv, act


class Merge(EqualisedConv):
    """A 3×3 convolution of maps that are enlarged by nearest neighbour and joined. They come smallest first."""

    def forward(self, maps: list[Tensor]) -> Tensor:  # type: ignore[override]
        return super().forward(torch.cat([F.interpolate(x, maps[-1].shape[-2:]) for x in maps], 1))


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
