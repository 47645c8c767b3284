"""The first stages of ResNet-18, named as timm's ImageNet weights are."""

import torch.nn.functional as F
from torch import Tensor, nn

# ImageNet's mean and deviation for pictures in [-1, 1]: by channel, and pooled, as `ResNet`'s weights expect them.
BY_CHANNEL = [[-0.030, -0.088, -0.188], [0.458, 0.448, 0.450]]
POOLED = [[-0.1], [1 / 2.2]]


def imagenet_normalised(images: Tensor, moments: list[list[float]] = BY_CHANNEL) -> Tensor:
    mean, deviation = images.new_tensor(moments)[..., None, None]
    return images * (1 / deviation) - mean / deviation


class Pointwise(nn.Conv2d):
    """A 1×1 layer that takes its stride first. oneDNN's strided gradient corrupts memory for fewer than 16 inputs."""

    def forward(self, x: Tensor) -> Tensor:
        return F.conv2d(x[..., :: self.stride[0], :: self.stride[1]], self.weight, self.bias)


def conv_norm(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    kind = Pointwise if kernel == 1 else nn.Conv2d
    return nn.Sequential(kind(inputs, outputs, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(outputs))


def conv_norm_relu(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    return conv_norm(inputs, outputs, kernel, stride).append(nn.ReLU(inplace=True))


class BasicBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.conv1, self.bn1 = conv_norm(inputs, outputs, stride=stride)
        self.conv2, self.bn2 = conv_norm(outputs, outputs)
        self.downsample = conv_norm(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        residual = self.bn2(self.conv2(F.relu_(self.bn1(self.conv1(x)))))
        return F.relu_(residual + self.downsample(x))


class ResNet(nn.Module):
    """Features at strides 4, 8, 16, ... with `width`, twice that, four times that, ... channels."""

    def __init__(self, stages: int, width: int = 64) -> None:
        super().__init__()
        self.conv1, self.bn1 = conv_norm(3, width, 7, 2)
        self.stages = []
        for stage in range(stages):
            channels = width << stage
            first = BasicBlock(channels // 2, channels, 2) if stage else BasicBlock(width, width)
            self.stages.append(f"layer{stage + 1}")
            self.add_module(self.stages[-1], nn.Sequential(first, BasicBlock(channels, channels)))

    def forward(self, images: Tensor) -> list[Tensor]:
        x = imagenet_normalised(images, POOLED)
        x = F.max_pool2d(F.relu_(self.bn1(self.conv1(x))), 3, 2, 1)
        return [x := self.get_submodule(stage)(x) for stage in self.stages]
