"""The hierarchical face encoder, an IR-SE network that the source and the target share."""

from collections.abc import Sequence

import torch
from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from torch import Tensor, nn

from rafswap.networks.resnet import conv_norm
from rafswap.networks.shortcuts import Conv3x3, may_shortcut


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
            Conv3x3(inputs, outputs, bias=False),
            nn.PReLU(outputs),
            Conv3x3(outputs, outputs, stride, bias=False),
            nn.BatchNorm2d(outputs),
            SqueezeExcite(outputs),
        )

    def forward(self, x: Tensor) -> Tensor:
        return self.shortcut(x) + self.residual(x)


class HierarchicalEncoder(ModelMixin, ConfigMixin):
    @register_to_config
    def __init__(
        self, size: int = 128, widths: Sequence[int] = (8, 24, 48, 64), depths: Sequence[int] = (1, 1, 1, 1)
    ) -> None:
        super().__init__()
        self.stem = conv_norm(3, widths[0]).append(nn.PReLU(widths[0]))
        self.stages = nn.ModuleList(
            nn.Sequential(ResidualUnit(before, width, 2), *(ResidualUnit(width, width, 1) for _ in range(depth - 1)))
            for before, width, depth in zip([widths[0], *widths[:-1]], widths, depths, strict=True)
        )

    def forward(self, faces: Tensor) -> list[Tensor]:
        """Features at a quarter, an eighth and a sixteenth of the size."""
        singly = not self.training and may_shortcut(faces)  # two faces' largest maps would need fresh memory
        x = torch.cat([self.stages[0](self.stem(some)) for some in (faces.split(1) if singly else [faces])])
        return [x, *[x := stage(x) for stage in self.stages[1:]]][-3:]
