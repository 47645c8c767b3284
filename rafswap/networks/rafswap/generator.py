"""A StyleGAN2 skip generator, which starts from its learned constant or from the features of a guide."""

from collections.abc import Collection, Sequence
from itertools import pairwise

import torch
from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from torch import Tensor, nn

from rafswap.networks.rafswap.retouch import MAPS
from rafswap.networks.rafswap.stylegan2 import EqualisedConv, StyledConv, ToImage, act, upsample

GUIDE_CHANNELS = 8  # the face, the base, the alpha and the support
BlockOutput = tuple[Tensor, dict[int, Tensor]]  # what it adds to the image, and its layers 0 and 1 if they are kept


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

    def forward(self, x: Tensor, styles: Tensor, guide: Tensor | None, kept: Collection[int]) -> BlockOutput:
        first = self.up(x, styles[:, 0])
        second = self.conv(first if guide is None else first + guide, styles[:, 1])
        return self.to_image(second, styles[:, 2]), {layer: (first, second)[layer] for layer in kept}


class Generator(ModelMixin, ConfigMixin):
    """`widths` gives the channels at the size `start` and after each doubling.

    A `guided` one takes a guide of twice its last size, and gives the maps that `retouch` applies to it, with
    `flow` also two that move it a little, on `flow_cells` across. The other kind is StyleGAN2 as published, and
    paints the picture.
    """

    @register_to_config
    def __init__(
        self,
        start: int = 8,
        widths: Sequence[int] = (96, 64, 48, 32),
        style: int = 48,
        guided: bool = True,
        flow: bool = False,
        flow_cells: int = 20,
    ) -> None:
        super().__init__()
        outputs = MAPS + 2 * flow if guided else 3
        self.guide = GuideEncoder(widths, style, scales=3) if guided else None
        self.constant = None if guided else nn.Parameter(torch.randn(1, widths[0], start, start))
        self.conv = StyledConv(widths[0], widths[0], style, start)
        self.to_image = ToImage(widths[0], outputs, style)
        self.blocks = nn.ModuleList(
            Block(inputs, width, style, start << level, outputs)
            for level, (inputs, width) in enumerate(pairwise(widths), start=1)
        )
        for layer in self.modules():
            if guided and isinstance(layer, ToImage):
                nn.init.zeros_(layer.weight)  # training starts from the guide as it is

    def forward(
        self, styles: Tensor, taps: Collection[int], guide: Tensor | None, fused: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        """The image, and the features of the blocks' layers whose numbers are in `taps`."""
        start, *skips = self.guide(guide, fused) if self.guide else [self.constant, *[None] * len(self.blocks)]
        x = self.conv(start, styles[:, 0])
        image, features = self.to_image(x, styles[:, 1]), []
        for index, (block, skip) in enumerate(zip(self.blocks, skips, strict=True)):
            tapped = [layer for layer in (0, 1) if 2 * index + layer in taps]
            kept = tapped if block is self.blocks[-1] else {*tapped, 1}  # the next block needs layer 1
            detail, layers = block(x, styles[:, 2 * index + 1 : 2 * index + 4], skip, kept)
            image, x = detail.add_(upsample(image)), layers.get(1)
            features += [layers[layer] for layer in tapped]
        return image, features
