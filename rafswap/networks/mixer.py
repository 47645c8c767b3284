"""Choose, by region and by band, how much of a swapped face comes from the source's pixels.

They hold freckles and the finer shape of the features, but also the source's light and folds. What is not taken from
them comes from the bent target and the difference of the two appearances.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
import torch.nn.functional as F
from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from torch import Tensor

from rafswap.networks.analysis.appearance import MEASURES
from rafswap.networks.resampling import double, sample
from rafswap.networks.unet import PairedUNet

BANDS = 4  # octaves of the UV map. The last holds all that is broader too
# Each band's gains: the least, the most, and the logit that training starts from.
GAINS = {
    "source": (0, 1.2, 0.3),  # the source's brightness in place of the target's
    "mirrored": (0, 0.5, -1.5),  # the same change, from the face's other side
    "symmetric": (0, 1, -1),  # as much of it as both sides agree on, which leaves out a patch of sun or a lock of hair
    "appearance": (0, 1.2, 0),  # the difference of the appearances, for what the source's pixels do not give
    "contrast": (-0.6, 0.6, 0),  # the target's own
    "source_hue": (0, 1.2, 0),
    "appearance_hue": (0, 1.2, 0),
}


class Mix(NamedTuple):
    """All on the UV map, in log colour."""

    change: Tensor  # B, 3, H, W: what is added to the bent target
    painted: Tensor  # B, 3, H, W: the part of it that comes from neither photo
    gains: Tensor  # B, BANDS, GAINS, H, W
    unmixed: Tensor  # B, 3, H, W: the change to the source's pixels

    def in_crop(self, change: Tensor, uv: Tensor) -> tuple[Tensor, Tensor]:
        """The mixed change at any size, and the gain of the source's fine detail, which follows the finest band's."""
        fine = self.gains[:, 0, :1]
        maps = torch.cat([self.change - fine * self.unmixed, fine], 1)
        maps = F.interpolate(maps, scale_factor=2, mode="bicubic") if uv.shape[-1] > 2 * maps.shape[-1] else maps
        rest, fine = sample(maps, 2 * uv.permute(0, 2, 3, 1) - 1).split([3, 1], 1)
        return rest.addcmul(fine, change), fine


def octaves(maps: Tensor) -> Tensor:
    """B, BANDS, C, H, W: the bands, finest first, whose sum is the maps."""
    levels, small = [maps], maps
    for level in range(1, BANDS):
        small = F.interpolate(small, scale_factor=0.5, mode="bilinear", antialias=True)
        levels.append(F.interpolate(small, scale_factor=2**level, mode="bicubic"))
    return torch.stack([*(fine - coarse for fine, coarse in pairwise(levels)), levels[-1]], 1)


class BandMixer(ModelMixin, ConfigMixin):
    @register_to_config
    def __init__(self, size: int = 64, widths: Sequence[int] = (64, 80, 112)) -> None:
        super().__init__()
        self.unet = PairedUNet(13, 2 * MEASURES, size, widths, outputs=2 * (BANDS * len(GAINS) + 4))

    def forward(self, change: Tensor, alpha: Tensor, difference: Tensor, context: Tensor, measures: Tensor) -> Mix:
        """`change` turns the target into the source's pixels, as far as `alpha` has them, and `difference` is that of
        the appearances. `context` is the target's five maps and how far the source faces its camera."""
        target, shown, _ = context.split([3, 1, 2], 1)
        maps = torch.cat([4 * change, 4 * difference, alpha, 3 * target, context[:, 3:]], 1)
        left, right = self.unet.paired(maps, measures).chunk(2, 1)
        painted, warmth, logits = torch.cat([left, right.flip(3)], 3).contiguous().tensor_split([3, 4], 1)
        least, most, start = logits.new_tensor([*GAINS.values()] * BANDS).T[..., None, None]
        gains = double(least + (most - least) * (0.5 * logits + start).sigmoid()).unflatten(1, (BANDS, -1))

        source, mirrored, symmetric, appearance, contrast, source_hue, appearance_hue = gains.split(1, 2)
        bands = octaves(torch.cat([change, difference, target.mean(1, True)], 1))
        changes, differences, own = bands.split(3, 2)
        grey, shade, alpha = changes.mean(2, True), differences.mean(2, True), alpha[:, None]
        twin = grey.flip(4)
        agreed = grey.clamp(twin.clamp_max(0), twin.clamp_min(0))
        brightness = torch.lerp(source * grey, twin, mirrored)
        brightness += (1 - source * alpha) * torch.lerp(appearance * shade, agreed, symmetric) + contrast * own
        hue = source_hue * (changes - grey) + (1 - source_hue * alpha) * appearance_hue * (differences - shade)

        # Skin is redder where it is darker.
        tint = 1 + 0.3 * double(warmth).tanh() * change.new_tensor([-1, 0.3, 0.7])[:, None, None]
        painted = shown * double(0.015 * painted + 0.03 * painted.mean(1, True))
        return Mix(brightness.sum(1) * tint + hue.sum(1) + painted, painted, gains, change)
