"""The perceptual distance LPIPS on VGG16 (Zhang et al. 2018), frozen."""

from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor, nn

from rafswap.errors import TrainingError
from rafswap.hub.published import read_file
from rafswap.networks.resnet import imagenet_normalised
from rafswap.training.recipe import imagenet_weights

STAGES = [(64, 2), (128, 2), (256, 3), (512, 3), (512, 3)]  # width, convolutions


def linear_weights() -> list[Tensor]:
    """What each channel counts, from the `lpips` package. It is not imported, since that would import torchvision."""
    package = find_spec("lpips")
    if not package or not package.origin:
        raise TrainingError("LPIPS needs the weights in the lpips package. Run: pip install --no-deps lpips")
    weights = read_file(Path(package.origin).with_name("weights") / "v0.1/vgg.pth")
    return [weights[f"lin{stage}.model.1.weight"] for stage in range(len(STAGES))]


def vgg16(stages: list[tuple[int, int]] = STAGES) -> nn.Sequential:
    """The layers under the numbers that the published weights have."""
    layers, inputs = nn.Sequential(), 3
    for width, count in stages:
        for _ in range(count):
            layers.extend([nn.Conv2d(inputs, width, 3, padding=1), nn.ReLU(inplace=True)])
            inputs = width
        layers.append(nn.MaxPool2d(2))
    return layers


def pretrained_vgg16(stages: list[tuple[int, int]] = STAGES) -> nn.Sequential:
    layers, weights = vgg16(stages), imagenet_weights("vgg16.tv_in1k")
    layers.load_state_dict({name: weights[f"features.{name}"] for name in layers.state_dict()})
    return layers


class LPIPS(nn.Module):
    def __init__(self, features: nn.Sequential, weights: list[Tensor]) -> None:
        super().__init__()
        self.features, self.weights = features, nn.ParameterList(weights)
        self.requires_grad_(False)

    @classmethod
    def pretrained(cls) -> "LPIPS":
        weights = linear_weights()  # their absence is told before the download
        return cls(pretrained_vgg16(), weights)

    def directions(self, images: Tensor) -> Iterator[Tensor]:
        """Each stage's last features, as unit vectors."""
        x = imagenet_normalised(images)
        for layer in self.features:
            if isinstance(layer, nn.MaxPool2d):
                yield x.float() / (x.float().norm(dim=1, keepdim=True) + 1e-10)
            x = layer(x)

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        """One distance for each pair of pictures in [-1, 1]."""
        stages = zip(self.weights, self.directions(first), self.directions(second), strict=True)
        return torch.stack([(weight * (a - b).square()).sum(1).mean((1, 2)) for weight, a, b in stages]).sum(0)
