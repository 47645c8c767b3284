"""Small seeded networks in place of ArcFace and VGG16. As a script, it is the `rafswap` command with them."""

import sys

import torch
import torch.nn.functional as F
from torch import nn

from rafswap.cli import main
from rafswap.training import commands
from rafswap.training.losses.lpips import LPIPS, vgg16


class Unit(nn.Sequential):
    def forward(self, x):
        return F.normalize(super().forward(x).float())


def recogniser(_=None):
    torch.manual_seed(0)
    return Unit(nn.Conv2d(3, 8, 8, 8), nn.Tanh(), nn.Flatten()).requires_grad_(False)


def perceptual():
    torch.manual_seed(0)
    features = vgg16([(8, 1), (8, 1)])
    for layer in features[::3]:
        nn.init.kaiming_normal_(layer.weight)
    return LPIPS(features, [torch.ones(1, 8, 1, 1) / 2 for _ in range(2)])


if __name__ == "__main__":
    commands.ArcFace, LPIPS.pretrained = recogniser, perceptual
    sys.exit(main())
