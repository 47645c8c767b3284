"""BiSeNet (Yu et al. 2018): a shallow path for edges, fused with a deep one for meaning."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from rafswap.networks.resampling import double
from rafswap.networks.resnet import conv_norm_relu


class AttentionRefinement(nn.Module):
    """Weigh each channel by what the whole picture holds."""

    def __init__(self, inputs: int, outputs: int, kernel: int) -> None:
        super().__init__()
        self.conv = conv_norm_relu(inputs, outputs, kernel)
        self.gate = nn.Conv2d(outputs, outputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        x = self.conv(x)
        return x * self.gate(x.mean((2, 3), keepdim=True)).sigmoid()


class BiSeNet(nn.Module):
    """From a picture and its ResNet features to fused features at stride 4 and each pixel's class."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        half = width // 2
        self.spatial = nn.Sequential(conv_norm_relu(3, half // 2, 3, 2), conv_norm_relu(half // 2, half, 3, 2))
        self.whole = nn.Conv2d(4 * width, width, 1)
        self.refine16 = AttentionRefinement(4 * width, width, 3)
        self.refine8 = AttentionRefinement(2 * width, width, 1)
        self.context = conv_norm_relu(width, width)
        self.fuse = AttentionRefinement(half + 2 * width, width, 1)
        self.smooth = conv_norm_relu(width, width)
        self.classify = nn.Conv2d(width, 4 * classes, 1)

    def forward(self, images: Tensor, features: list[Tensor]) -> tuple[Tensor, Tensor]:
        by4, by8, by16 = features
        context = self.refine16(by16) + self.whole(by16.mean((2, 3), keepdim=True))
        context = self.context(self.refine8(by8) + double(context))
        fused = self.smooth(self.fuse(torch.cat([self.spatial(images), by4, double(context)], 1)))
        return fused, double(F.pixel_shuffle(self.classify(fused), 2))
