"""Frozen recognisers for the identity loss: MobileFaceNet (Chen et al. 2018), or the encoder that it taught."""

from abc import ABC, abstractmethod
from collections import OrderedDict
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from insightface.utils.face_align import arcface_dst
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from rafswap.errors import TrainingError
from rafswap.geometry.mesh import fit, five_points
from rafswap.hub.folders import BUNDLED
from rafswap.hub.parts import load_part
from rafswap.imaging.arrays import Array
from rafswap.networks.rafswap.encoder import HierarchicalEncoder
from rafswap.networks.resampling import enlarge
from rafswap.networks.resnet import conv_norm, imagenet_normalised

SIZE = 112
LENGTH = 128  # of its identity vector, and of its last two stages' features
STAGES = [
    (2, 64, 5, 2),
    (4, 128, 1, 2),
    (2, 128, 6, 1),
    (4, 128, 1, 2),
    (2, 128, 2, 1),
]  # expansion, width, units, stride


def conv(inputs: int, outputs: int, kernel: int = 1, stride: int = 1, groups: int = 1) -> nn.Sequential:
    """A depthwise layer takes its stride afterwards. In bfloat16, a CPU is slow to find a strided one's gradient."""
    late = groups > 1 and stride > 1
    layer = nn.Conv2d(inputs, outputs, kernel, 1 if late else stride, int(kernel == 3), groups=groups, bias=False)
    subsample = nn.AvgPool2d(1, stride) if late else nn.Identity()
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), subsample, nn.ReLU6(inplace=True))


def named(**layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(layers))


class InvertedResidual(nn.Module):
    def __init__(self, inputs: int, outputs: int, expansion: int, stride: int) -> None:
        super().__init__()
        wide = inputs * expansion
        self.conv = nn.Sequential(conv(inputs, wide), conv(wide, wide, 3, stride, wide), *conv_norm(wide, outputs, 1))
        self.keeps_shape = stride == 1 and inputs == outputs

    def forward(self, x: Tensor) -> Tensor:
        return x + self.conv(x) if self.keeps_shape else self.conv(x)


def mobilefacenet() -> nn.Sequential:
    """The layers under the names that the published weights have."""
    units, inputs = nn.Sequential(), 64
    for expansion, width, count, stride in STAGES:
        for index in range(count):
            units.append(InvertedResidual(inputs, width, expansion, 1 if index else stride))
            inputs = width
    depthwise, pointwise, overall = conv(64, 64, 3, groups=64), conv(64, 64), conv(512, 512, 7, groups=512)
    return named(
        conv1=conv(3, 64, 3, 2),
        dw_conv=named(
            depthwise=depthwise[0],
            bn1=depthwise[1],
            relu1=nn.ReLU(),
            pointwise=pointwise[0],
            bn2=pointwise[1],
            relu2=nn.ReLU(),
        ),
        features=units,
        conv2=conv(128, 512),
        gdconv=named(depthwise=overall[0], bn=overall[1]),
        conv3=nn.Conv2d(512, LENGTH, 1),
        bn=nn.BatchNorm2d(LENGTH),
    )


def fold_norms(network: nn.Module) -> None:
    """Merge each frozen batch norm into the convolution before it, which halves the network's cost."""
    for parent in list(network.modules()):
        for (name, layer), (norm_name, norm) in pairwise(list(parent.named_children())):
            if isinstance(layer, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(parent, name, nn.utils.fuse_conv_bn_eval(layer, norm))
                setattr(parent, norm_name, nn.Identity())


def recogniser_crop(mesh: Array, size: int) -> Array:
    """The `affine_grid` transform that takes the recogniser's crop from a square picture."""
    scale, rotation, shift = fit((arcface_dst + 0.5) * 2 / SIZE - 1, five_points(mesh) * 2 / size - 1)
    return np.c_[scale * rotation.T, shift].astype(np.float32)


def aligned(images: Tensor, crops: Tensor, size: int = SIZE) -> Tensor:
    grid = F.affine_grid(crops, [len(images), 1, size, size], align_corners=False)
    return F.grid_sample(images, grid, padding_mode="border", align_corners=False)


def softened(faces: Tensor) -> Tensor:
    """A slight blur keeps a generator from fooling a recogniser with noise."""
    return (faces + F.avg_pool2d(faces, 3, 1, 1)) / 2


class Recogniser(nn.Module, ABC):
    def forward(self, faces: Tensor, crops: Tensor) -> Tensor:
        """Unit identity vectors."""
        return self.with_features(faces, crops)[0]

    def with_features(self, faces: Tensor, crops: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Also two maps of the crop, of 14 and 7 cells."""
        identity, features = self.recognise(softened(faces), crops)
        return F.normalize(identity), features

    @abstractmethod
    def recognise(self, faces: Tensor, crops: Tensor) -> tuple[Tensor, list[Tensor]]: ...


class BundledRecogniser(Recogniser):
    """`lite`'s encoder. It reads the whole face crop, and is easier to please than its teacher."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = load_part(HierarchicalEncoder, BUNDLED / "encoder").requires_grad_(False)

    def recognise(self, faces: Tensor, crops: Tensor) -> tuple[Tensor, list[Tensor]]:
        _, larger, smaller = self.encoder(enlarge(faces, self.encoder.config["size"]))
        larger = F.pad(larger, (0, 0, 0, 0, 0, LENGTH - larger.shape[1]))
        return smaller.mean((2, 3)), [aligned(larger.float(), crops, 14), aligned(smaller.float(), crops, 7)]


class MobileFaceNet(Recogniser):
    def __init__(self, weights: Path) -> None:
        super().__init__()
        self.network = mobilefacenet().eval()
        try:
            self.network.load_state_dict(load_file(weights))
        except (OSError, SafetensorError, RuntimeError) as error:
            raise TrainingError(f"{weights} does not hold MobileFaceNet's weights as safetensors.") from error
        fold_norms(self.network)
        self.requires_grad_(False)

    def recognise(self, faces: Tensor, crops: Tensor) -> tuple[Tensor, list[Tensor]]:
        x = imagenet_normalised(aligned(faces, crops)).contiguous(memory_format=torch.channels_last)
        units = self.network[2]
        assert isinstance(units, nn.Sequential)
        larger = units[:12](self.network[:2](x))
        smaller = units[12:](larger)
        return self.network[3:](smaller).flatten(1), [larger, smaller]


def load_recogniser(weights: Path | None) -> Recogniser:
    return MobileFaceNet(weights) if weights else BundledRecogniser()
