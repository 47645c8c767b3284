"""The body of FSGAN's generators: pix2pixHD's global generator and enhancer, as the supplement's figure 4 has them."""

from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor, nn

from rafswap.networks.resnet import conv_norm, conv_norm_relu


class Bottleneck(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        narrow = max(channels // 4, 8)
        self.squeeze, self.conv = conv_norm_relu(channels, narrow, 1), conv_norm_relu(narrow, narrow)
        self.expand = conv_norm(narrow, channels, 1)
        nn.init.constant_(self.expand.get_parameter("1.weight"), 0.2)  # near the identity, a deep stack learns at once

    def forward(self, x: Tensor) -> Tensor:
        return F.relu_(x + self.expand(self.conv(self.squeeze(x))))


def bottlenecks(channels: int, count: int) -> nn.Sequential:
    return nn.Sequential(*(Bottleneck(channels) for _ in range(count)))


def upsampling(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Upsample(scale_factor=2, mode="bilinear"), *conv_norm_relu(inputs, outputs))


class Global(nn.Module):
    """A residual U-Net with `blocks` bottlenecks at each of its resolutions, whose skips are summed."""

    def __init__(self, inputs: int, width: int, blocks: Sequence[int]) -> None:
        super().__init__()
        self.stem, self.down, self.up = conv_norm_relu(inputs, width), nn.ModuleList(), nn.ModuleList()
        for level, count in enumerate(blocks):
            fine, coarse = width << level, width << level + 1
            on_the_way_up = count * (level < len(blocks) - 1)  # the coarsest resolution is passed only once
            self.down.append(nn.Sequential(conv_norm_relu(fine, coarse, 3, 2), bottlenecks(coarse, count)))
            self.up.insert(0, nn.Sequential(bottlenecks(coarse, on_the_way_up), upsampling(coarse, fine)))

    def forward(self, x: Tensor) -> Tensor:
        x, skips = self.stem(x), []
        for down in self.down:
            skips.append(x)
            x = down(x)
        for up in self.up:
            x = up(x) + skips.pop()
        return x


class Enhancer(nn.Module):
    """Features at twice the resolution of its submodule's, and with half as many channels."""

    def __init__(self, inputs: int, width: int, submodule: nn.Module, blocks: int) -> None:
        super().__init__()
        self.down = nn.Sequential(conv_norm_relu(inputs, width), conv_norm_relu(width, 2 * width, 3, 2))
        self.submodule = submodule
        self.up = nn.Sequential(bottlenecks(2 * width, blocks), upsampling(2 * width, width))

    def forward(self, x: Tensor) -> Tensor:
        return self.up(self.down(x) + self.submodule(F.avg_pool2d(x, 2)))
