"""A small U-Net, whose deepest level also sees the picture as a whole."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from rafswap.networks.resampling import double
from rafswap.networks.resnet import BasicBlock, conv_norm_relu


class UNet(nn.Module):
    """It gives `outputs` maps at half its input's size, and `summaries` numbers. All of them start at zero."""

    def __init__(self, inputs: int, widths: Sequence[int], outputs: int, summaries: int = 0) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            nn.Sequential(conv_norm_relu(before, width, 3, 2), BasicBlock(width, width))
            for before, width in pairwise([inputs, *widths])
        )
        self.overall = nn.Sequential(
            nn.Linear(sum(widths), 2 * widths[-1]), nn.ReLU(), nn.Linear(2 * widths[-1], summaries + widths[-1])
        )
        self.up = nn.ModuleList(
            nn.ModuleList([conv_norm_relu(deep, width, 1), BasicBlock(width, width)])
            for deep, width in pairwise(widths[::-1])
        )
        self.to_maps = nn.Conv2d(widths[0], outputs, 3, padding=1)
        for parameter in (*self.to_maps.parameters(), *self.overall[-1].parameters()):
            nn.init.zeros_(parameter)

    def inner_parameters(self) -> list[nn.Parameter]:
        return [*self.down.parameters(), *self.up.parameters()]

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        x = x.contiguous(memory_format=torch.channels_last)
        *skips, x = features = [x := down(x) for down in self.down]
        overall = self.overall(torch.cat([one.mean((2, 3)) for one in features], 1))[..., None, None]
        summary, shift = overall.tensor_split([-x.shape[1]], 1)
        x = x + shift
        for narrow, mix in (level.children() for level in self.up):
            x = mix(double(narrow(x)) + skips.pop())
        return self.to_maps(x).float(), summary.float()


class PairedUNet(UNet):
    """For UV maps. It lays their right half on the left, so each spot is seen together with its twin."""

    def __init__(self, maps: int, measures: int, size: int, widths: Sequence[int], outputs: int) -> None:
        super().__init__(2 * maps + measures + 4, widths, outputs)
        self.places = nn.Parameter(0.3 * torch.randn(1, 4, size, size // 2))

    def paired(self, maps: Tensor, measures: Tensor) -> Tensor:
        """From B, maps, size, size and B, measures to B, outputs, size / 2, size / 4."""
        left, right = maps.chunk(2, 3)
        measures = measures[..., None, None].expand(-1, -1, *left.shape[2:])
        return self(torch.cat([left, right.flip(3), measures, self.places.expand(len(maps), -1, -1, -1)], 1))[0]
