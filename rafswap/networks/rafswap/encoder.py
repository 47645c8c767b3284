"""The hierarchical face encoder, an IR-SE network that the source and the target share."""

import math
from collections.abc import Sequence

import torch
from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from torch import Tensor, nn

from rafswap.networks.resnet import conv_norm, conv_norm_relu


class SqueezeExcite(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.squeeze = nn.Conv2d(channels, max(channels // 16, 4), 1, bias=False)
        self.excite = nn.Conv2d(max(channels // 16, 4), channels, 1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return x * self.excite(self.squeeze(x.mean((2, 3), keepdim=True)).relu()).sigmoid()


class ResidualUnit(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        subsample = nn.MaxPool2d(1, stride) if stride > 1 else nn.Identity()
        self.shortcut = subsample if inputs == outputs else conv_norm(inputs, outputs, 1, stride)
        self.residual = nn.Sequential(
            nn.BatchNorm2d(inputs),
            nn.Conv2d(inputs, outputs, 3, 1, 1, bias=False),
            nn.PReLU(outputs),
            nn.Conv2d(outputs, outputs, 3, stride, 1, bias=False),
            nn.BatchNorm2d(outputs),
            SqueezeExcite(outputs),
        )

    def forward(self, x: Tensor) -> Tensor:
        return self.shortcut(x) + self.residual(x)


class IdentityHead(nn.Module):
    """Each place's share of an identity vector, which is their mean. As in MobileFaceNet, each place has its gains."""

    def __init__(self, channels: int, size: int, identity: int) -> None:
        super().__init__()
        self.widen = conv_norm_relu(channels, 3 * identity, 1)
        self.gains = nn.Parameter(1 + torch.randn(3 * identity, size, size))
        self.project = conv_norm(3 * identity, identity, 1)

    def forward(self, x: Tensor) -> Tensor:
        return self.project(self.widen(x) * self.gains)


class HierarchicalEncoder(ModelMixin, ConfigMixin):
    """`strides` are the stem's and then each stage's. A recogniser has an `identity`: its vector's length."""

    @register_to_config
    def __init__(
        self,
        size: int = 128,
        widths: Sequence[int] = (8, 24, 48, 64),
        depths: Sequence[int] = (1, 1, 1, 1),
        strides: Sequence[int] = (1, 2, 2, 2, 2),
        identity: int = 0,
    ) -> None:
        super().__init__()
        self.stem = conv_norm(3, widths[0], max(3, 2 * strides[0] - 1), strides[0]).append(nn.PReLU(widths[0]))
        self.stages = nn.ModuleList(
            nn.Sequential(ResidualUnit(before, width, step), *(ResidualUnit(width, width, 1) for _ in range(depth - 1)))
            for before, width, depth, step in zip([widths[0], *widths[:-1]], widths, depths, strides[1:], strict=True)
        )
        self.head = IdentityHead(widths[-1], size // math.prod(strides), identity) if identity else nn.Identity()

    def forward(self, faces: Tensor) -> list[Tensor]:
        """Features at a quarter, an eighth and a sixteenth of the size."""
        *larger, smallest = self.features(faces)
        return [*larger, self.head(smallest)]

    def features(self, faces: Tensor) -> list[Tensor]:
        x = self.first_stage(faces)
        return [x, *[x := stage(x) for stage in self.stages[1:]]][-3:]

    def first_stage(self, faces: Tensor) -> Tensor:
        return self.stages[0](self.stem(faces))
