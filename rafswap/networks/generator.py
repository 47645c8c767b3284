"""A StyleGAN2 skip generator that starts from the features of a guide, in place of a learned constant."""

from collections.abc import Sequence
from itertools import pairwise

from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from torch import Tensor, nn

from rafswap.networks.retouch import MAPS
from rafswap.networks.stylegan2 import EqualisedConv, StyledConv, ToImage, act, upsample

GUIDE_CHANNELS = 8  # the face, the base, the share and the support


class GuideEncoder(nn.Module):
    """Features of the guide at each of the generator's sizes, with the fused features added where they fit."""

    def __init__(self, widths: Sequence[int], fused: int, scales: int) -> None:
        super().__init__()
        steps = pairwise([GUIDE_CHANNELS, *reversed(widths)])
        self.down = nn.ModuleList(EqualisedConv(inputs, outputs, 3, stride=2) for inputs, outputs in steps)
        self.mix = nn.ModuleList(EqualisedConv(width, width, 3) for width in reversed(widths))
        self.laterals = nn.ModuleList(EqualisedConv(fused, width, 1) for width in widths[:scales])

    def forward(self, guide: Tensor, fused: list[Tensor]) -> list[Tensor]:
        """Smallest first."""
        x = guide
        pyramid = [x := act(mix(act(down(x)))) for down, mix in zip(self.down, self.mix, strict=True)][::-1]
        for level, lateral in enumerate(self.laterals):
            pyramid[level] = pyramid[level] + 0.5 * lateral(fused[-1 - level])
        return pyramid


class Block(nn.Module):
    """One doubling of the size."""

    def __init__(self, inputs: int, width: int, style: int, size: int, outputs: int) -> None:
        super().__init__()
        self.up = StyledConv(inputs, width, style, size, up=True)
        self.conv = StyledConv(width, width, style, size)
        self.to_image = ToImage(width, outputs, style)

    def forward(self, x: Tensor, image: Tensor, styles: Tensor, guide: Tensor) -> tuple[Tensor, Tensor]:
        x = self.conv(self.up(x, styles[:, 0]) + guide, styles[:, 1])
        return x, upsample(image) + self.to_image(x, styles[:, 2])


class Generator(ModelMixin, ConfigMixin):
    """`widths` gives the channels at the size `start` and after each doubling. The guide is twice the last size."""

    @register_to_config
    def __init__(self, start: int = 8, widths: Sequence[int] = (96, 64, 48, 32), style: int = 48) -> None:
        super().__init__()
        self.guide = GuideEncoder(widths, style, scales=3)
        self.conv = StyledConv(widths[0], widths[0], style, start)
        self.to_image = ToImage(widths[0], MAPS, style)
        self.blocks = nn.ModuleList(
            Block(inputs, width, style, start << level, MAPS)
            for level, (inputs, width) in enumerate(pairwise(widths), start=1)
        )
        for layer in self.modules():
            if isinstance(layer, ToImage):
                nn.init.zeros_(layer.weight)  # training starts from the guide as it is

    def forward(self, styles: Tensor, guide: Tensor, fused: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        """The maps that `retouch` applies, and each block's features."""
        start, *skips = self.guide(guide, fused)
        x = self.conv(start, styles[:, 0])
        image, features = self.to_image(x, styles[:, 1]), []
        for index, (block, skip) in enumerate(zip(self.blocks, skips, strict=True)):
            x, image = block(x, image, styles[:, 2 * index + 1 : 2 * index + 4], skip)
            features.append(x)
        return 0.25 * image, features
