"""FSGAN's segmentation network Gs: a U-Net with bilinear upsampling."""

from enum import IntEnum

import torch
from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from torch import Tensor, nn

from rafswap.networks.resampling import double
from rafswap.networks.resnet import ResNet, conv_norm_relu


class Segment(IntEnum):
    OTHER = 0
    FACE = 1  # as far as it shows
    HAIR = 2


class Segmenter(ModelMixin, ConfigMixin):
    @register_to_config
    def __init__(self, size: int = 128, width: int = 64) -> None:
        super().__init__()
        self.edges = conv_norm_relu(3, width // 4, 3, 2)
        self.backbone = ResNet(3, width)
        self.bottom = conv_norm_relu(4 * width, width)
        self.up = nn.ModuleList(
            [
                conv_norm_relu(3 * width, width),
                conv_norm_relu(2 * width, width // 2),
                conv_norm_relu(width // 2 + width // 4, width // 4),
            ]
        )
        self.classify = nn.Conv2d(width // 4, len(Segment), 1)

    def forward(self, crops: Tensor) -> Tensor:
        """Each pixel's scores: B, 3, size, size."""
        skips = [self.edges(crops), *self.backbone(crops)]  # at strides 2, 4, 8 and 16
        x = self.bottom(skips.pop())
        for up in self.up:
            x = up(torch.cat([double(x), skips.pop()], 1))
        return double(self.classify(x))
