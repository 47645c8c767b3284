"""FSGAN's losses: a perceptual distance, and a least-squares patch discriminator."""

import torch
from torch import Tensor, nn

from rafswap.networks.resnet import imagenet_normalised
from rafswap.training.losses.image import unchanging
from rafswap.training.losses.lpips import STAGES, pretrained_vgg16


class Perceptual(nn.Module):
    """The L1 distance between VGG16's features, after the first convolution of each of its first three stages."""

    def __init__(self, features: nn.Sequential) -> None:
        super().__init__()
        self.stages = nn.ModuleList([features[:2], features[2:7], features[7:12]]).requires_grad_(False)

    @classmethod
    def pretrained(cls) -> "Perceptual":
        return cls(pretrained_vgg16(STAGES[:3]))

    def forward(self, result: Tensor, ground_truth: Tensor) -> Tensor:
        ours, theirs = (
            imagenet_normalised(x).contiguous(memory_format=torch.channels_last) for x in (result, ground_truth)
        )
        return torch.stack(
            [((ours := stage(ours)) - (theirs := stage(theirs))).abs().mean() for stage in self.stages]
        ).sum()


class Discriminator(nn.Module):
    def __init__(self, width: int = 16) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        for inputs, outputs in ((3, width), (width, 2 * width), (2 * width, 4 * width)):
            self.layers.extend([nn.Conv2d(inputs, outputs, 4, 2, 1), nn.LeakyReLU(0.2)])
        self.layers.append(nn.Conv2d(4 * width, 1, 3))

    def forward(self, result: Tensor, ground_truth: Tensor) -> tuple[Tensor, Tensor]:
        """The generator's loss and its own. Each reaches only its owner's weights, so one step trains both."""
        fooling = (unchanging(self.layers, result) - 1).square().mean()
        fake, real = self.layers(torch.cat([result.detach(), ground_truth])).chunk(2)
        return fooling, (fake.square().mean() + (real - 1).square().mean()) / 2
