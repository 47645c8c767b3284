"""The Face Mask Predictor (section 3.3): a soft mask from the generator's features, learned without labels."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from torch import Tensor, nn

from rafswap.networks.stylegan2 import EqualisedConv, act


class MaskPredictor(ModelMixin, ConfigMixin):
    @register_to_config
    def __init__(self, channels: Sequence[int] = (64, 48, 32), bottleneck: int = 8) -> None:
        super().__init__()
        self.bottlenecks = nn.ModuleList(EqualisedConv(count, bottleneck, 3) for count in channels)
        self.to_mask = EqualisedConv(bottleneck * len(channels), 1, 1, bias=3)
        nn.init.zeros_(self.to_mask.weight)

    def forward(self, features: list[Tensor]) -> Tensor:
        narrow = [act(conv(x)) for conv, x in zip(self.bottlenecks, features, strict=True)]
        enlarged = [F.interpolate(x, features[-1].shape[-2:], mode="bilinear") for x in narrow]
        return self.to_mask(torch.cat(enlarged, 1)).sigmoid()
