"""The layers of StyleGAN2's synthesis network (Karras et al. 2020), in plain PyTorch."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Equalised(nn.Module):
    """A layer whose weights are stored with deviation 1, and scaled by their fan-in when it runs."""

    def __init__(self, *shape: int, bias: float = 0) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(shape))
        self.bias = nn.Parameter(torch.full(shape[:1], float(bias)))

    def scaled(self) -> Tensor:
        return self.weight / math.sqrt(self.weight[0].numel())


class EqualisedLinear(Equalised):
    def __init__(self, inputs: int, outputs: int, bias: float = 0) -> None:
        super().__init__(outputs, inputs, bias=bias)

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.scaled(), self.bias)


class EqualisedConv(Equalised):
    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int = 1, bias: float = 0) -> None:
        super().__init__(outputs, inputs, kernel, kernel, bias=bias)
        self.stride = stride

    def forward(self, x: Tensor) -> Tensor:
        return F.conv2d(x, self.scaled(), self.bias, self.stride, self.weight.shape[-1] // 2)


def act(x: Tensor) -> Tensor:
    return F.leaky_relu(x, 0.2) * math.sqrt(2)


def low_pass(x: Tensor) -> Tensor:
    """The (1, 3, 3, 1) filter that follows a doubling of the size, for each channel of `x`."""
    taps = x.new_tensor([0.25, 0.75, 0.75, 0.25])
    return taps.outer(taps).expand(x.shape[1], 1, 4, 4)


def upsample(x: Tensor) -> Tensor:
    return F.conv_transpose2d(x, low_pass(x), stride=2, padding=1, groups=x.shape[1])


class StyledConv(Equalised):
    """A modulated convolution. Scaling the input and the output, not the weight, lets a batch share one filter."""

    noise: Tensor

    def __init__(self, inputs: int, outputs: int, style: int, size: int, up: bool = False) -> None:
        super().__init__(outputs, inputs, 3, 3)
        self.up = up
        self.modulation = EqualisedLinear(style, inputs, bias=1)
        self.noise_gain = nn.Parameter(torch.zeros(1))
        self.register_buffer("noise", torch.randn(1, 1, size, size))

    def forward(self, x: Tensor, style: Tensor) -> Tensor:
        weight, gain = self.scaled(), self.modulation(style)  # O, I, 3, 3 and B, I
        x = x * gain[..., None, None]
        if self.up:
            x = F.conv_transpose2d(x, weight.transpose(0, 1), stride=2)
            x = F.conv2d(x, low_pass(x), padding=1, groups=x.shape[1])
        else:
            x = F.conv2d(x, weight, padding=1)
        demodulation = (gain.float().square() @ weight.float().square().sum((2, 3)).T + 1e-8).rsqrt()  # B, O
        offset = self.noise_gain * self.noise + self.bias[:, None, None]
        return act(x * demodulation[..., None, None].to(x.dtype) + offset)


class ToImage(Equalised):
    """StyleGAN2's ToRGB, for any number of channels."""

    def __init__(self, inputs: int, outputs: int, style: int) -> None:
        super().__init__(outputs, inputs, 1, 1)
        self.modulation = EqualisedLinear(style, inputs, bias=1)

    def forward(self, x: Tensor, style: Tensor) -> Tensor:
        return F.conv2d(x * self.modulation(style)[..., None, None], self.scaled(), self.bias)
