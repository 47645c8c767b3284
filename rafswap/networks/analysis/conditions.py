"""Estimate the conditions in which a face was photographed, so that they can be taken off one face and put on another.

A photo's colour `v` and the colour `a` that the face would have in flat light, both from 0 to 1, are related by

    log(v - black + LOG_OFFSET) = light + contrast * (brightness - PIVOT) + saturation * hue + PIVOT

where brightness and hue are the mean of log(a + LOG_OFFSET) over the channels and its remainder. Only `light` varies
from pixel to pixel.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from torch import Tensor

from rafswap.imaging.colour import LOG_OFFSET, from_log
from rafswap.networks.unet import UNet

PIVOT = -0.6  # the log brightness that contrast leaves as it is
LEAST_GAIN = 0.25  # for contrast and saturation, which must be undone again
DARKEST = 0.25 * LOG_OFFSET  # bounds the logarithm where a pixel is below the estimated black


class Conditions(NamedTuple):
    light: Tensor  # B, 3, H, W: lamps, shadows and shine, as a change in log colour
    black: Tensor  # B, 3, 1, 1
    contrast: Tensor  # B, 1, 1, 1
    saturation: Tensor  # B, 1, 1, 1

    def applied_to(self, flat: Tensor) -> Tensor:
        """Pictures in [-1, 1], under these conditions. They may pass that range."""
        colour = regraded(((flat + 1) / 2 + LOG_OFFSET).clamp_min(DARKEST).log(), self.contrast, self.saturation)
        return from_log(colour + self.light) + 2 * self.black

    def removed_from(self, photo: Tensor) -> Tensor:
        """Undo `applied_to`."""
        colour = ((photo + 1) / 2 + LOG_OFFSET - self.black).clamp_min(DARKEST).log() - self.light
        return from_log(regraded(colour, 1 / self.contrast, 1 / self.saturation))


def regraded(colour: Tensor, contrast: Tensor, saturation: Tensor) -> Tensor:
    return saturation * colour + ((contrast - saturation) * colour.mean(1, keepdim=True) + (1 - contrast) * PIVOT)


class ConditionEstimator(ModelMixin, ConfigMixin):
    """A U-Net, whose deepest features also give the grade."""

    @register_to_config
    def __init__(self, size: int = 128, widths: Sequence[int] = (16, 32, 64, 96)) -> None:
        super().__init__()
        self.unet = UNet(7, widths, outputs=12, summaries=8)

    def forward(self, crops: Tensor, masks: Tensor) -> Conditions:
        """Crops are B, 3, size, size in [-1, 1]. The masks, B, 2, size, size, are of the skin and of the features."""
        steps = torch.linspace(-1, 1, crops.shape[-1], device=crops.device)
        places = torch.stack(torch.meshgrid(steps.abs(), steps, indexing="xy")).expand_as(masks)
        x = torch.cat([1.5 * (((crops + 1) / 2 + LOG_OFFSET).log() - PIVOT), masks, places], 1)
        light, grade = self.unet(x)
        exposure, black, contrast, saturation = grade.split([3, 3, 1, 1], 1)
        light = 0.3 * F.pixel_shuffle(light, 2) + 0.3 * exposure
        gains = (LEAST_GAIN + (1 - LEAST_GAIN) * (0.4 * gain).clamp_max(1.2).exp() for gain in (contrast, saturation))
        return Conditions(light, 0.07 * (black.mean(1, True) + 0.3 * black), *gains)
