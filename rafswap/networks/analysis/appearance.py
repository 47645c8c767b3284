"""Estimate a person's appearance: how the face looks in flat light, frontal and at rest."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from torch import Tensor

from rafswap.networks.unet import PairedUNet

POINTS = 478  # of a mesh
MEASURES = 10  # an `Expression`, and the skin's mean log colour


class AppearanceEstimator(ModelMixin, ConfigMixin):
    """It also keeps a linear filter, which takes from the difference of two meshes what tells people apart."""

    to_components: Tensor  # 3 * POINTS, components
    from_components: Tensor  # components, 3 * POINTS

    @register_to_config
    def __init__(self, size: int = 64, widths: Sequence[int] = (48, 64, 80), components: int = 64) -> None:
        super().__init__()
        self.unet = PairedUNet(5, MEASURES, size, widths, outputs=4 * 5)
        self.average = torch.nn.Parameter(torch.zeros(3, size, size // 2))
        self.register_buffer("to_components", torch.zeros(3 * POINTS, components))
        self.register_buffer("from_components", torch.zeros(components, 3 * POINTS))

    def forward(self, maps: Tensor, measures: Tensor) -> Tensor:
        """A symmetric UV map of log colour over the skin's: B, 3, size, size.

        `maps` (B, 5, size, size) are that colour in the photo, where the face shows, and how far it faces the camera.
        """
        outputs = F.pixel_shuffle(self.unet.paired(torch.cat([3 * maps[:, :3], maps[:, 3:]], 1), measures), 2)
        painted, of_left, of_right = outputs.split([3, 1, 1], 1)
        left, right = maps[:, :3].chunk(2, 3)
        half = self.average + 0.1 * painted + (0.3 + 0.2 * of_left) * left + (0.3 + 0.2 * of_right) * right.flip(3)
        return torch.cat([half, half.flip(3)], 3)
