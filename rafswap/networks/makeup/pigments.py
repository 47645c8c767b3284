"""Estimate what a face wears, as pigment and coverage on the UV map, and the light that it is in."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from torch import Tensor, nn

from rafswap.imaging.colour import LOG_OFFSET
from rafswap.networks.fra import RegionTokenizer, TransformerLayer
from rafswap.networks.makeup.colours import from_opponent, to_opponent
from rafswap.networks.makeup.compositing import brightness
from rafswap.networks.resampling import double
from rafswap.networks.unet import PairedUNet

LIGHT_MEASURES = 31
REGIONS = 4  # lips, skin, the skin around the eyes, and brows
# At half size: powder's colour, its gains for the two sides' own colours, and its coverage. At full size: the logit of
# the liner, and its gains for the two sides' own dark lines.
MAPS = [3, 2, 1, 4 * 3]
# From the tokens: the lipstick's two corrections and coverages, its gloss, the brows, and three regions' presence.
SUMMARIES = [6, 2, 1, 1, 3]


class Estimate(NamedTuple):
    """The fields of `makeup.layers.Makeup` with channels first, and the logits that lips, eyes and cheeks wear any."""

    powder: Tensor  # B, 4, size, size
    liner: Tensor  # B, 1, size, size
    lipstick: Tensor  # B, 2, 4
    gloss: Tensor  # B
    brows: Tensor  # B
    presence: Tensor  # B, 3


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    """Its outputs start at zero."""
    last = nn.Linear(hidden, outputs)
    nn.init.zeros_(last.weight)
    nn.init.zeros_(last.bias)
    return nn.Sequential(nn.Linear(inputs, hidden), nn.GELU(), nn.Linear(hidden, hidden), nn.GELU(), last)


def mirrored(half: Tensor) -> Tensor:
    return torch.cat([half, half.flip(3)], 3)


def halves(maps: Tensor) -> Tensor:
    """B, 2, C, H, W / 2: the left half, and the right one laid on it."""
    left, right = maps.chunk(2, 3)
    return torch.stack([left, right.flip(3)], 1)


class PigmentEstimator(ModelMixin, ConfigMixin):
    """Makeup is symmetric, and light and hair are not, so both halves of the face give one estimate."""

    @register_to_config
    def __init__(
        self, size: int = 128, widths: Sequence[int] = (32, 56, 80, 96), features: int = 16, hidden: int = 128
    ) -> None:
        super().__init__()
        self.to_light = mlp(LIGHT_MEASURES, hidden, 4)
        self.unet = PairedUNet(8, 3, size, widths, outputs=sum(MAPS) + features)
        self.tokenizer = RegionTokenizer(features, 2 * features)
        self.transformer = TransformerLayer(2 * features, heads=2, hidden=hidden)
        self.to_summaries = mlp(REGIONS * 2 * features + 15, hidden, sum(SUMMARIES))

    def light(self, measures: Tensor) -> Tensor:
        """B, 4: the log of the light's gain in each channel, and of the further gain at the mouth."""
        output = 0.3 * self.to_light(measures).float()
        return torch.cat([from_opponent(output[:, :3]) / 2, output[:, 3:] / 2], 1)

    def forward(self, colour: Tensor, masks: Tensor, regions: Tensor, skin: Tensor, lips: Tensor) -> Estimate:
        """Colours are in white light: the UV map's, the complexion (B, 3), and the inner and outer lips' (B, 2, 3)."""
        log_skin, log_lips = (skin + LOG_OFFSET).log(), (lips + LOG_OFFSET).log()
        relative = (colour + LOG_OFFSET).log() - log_skin[..., None, None]
        tone = 2 * to_opponent(log_skin + 0.5)
        maps = self.unet.paired(torch.cat([3 * to_opponent(relative), masks], 1), tone).contiguous()
        free, gains, coverage, lines, features = maps.split([*MAPS, self.config["features"]], 1)

        seen = (gains[:, :, None] * halves(F.avg_pool2d(relative * masks[:, :1], 2))).sum(1)
        complexion = skin[..., None, None]
        change = (complexion + LOG_OFFSET) * (0.03 * from_opponent(free) + 0.15 * seen).clamp_max(2).expm1()
        least = (-change / (complexion + 0.02)).amax(1, True).clamp(0, 1)  # no pigment is blacker than black
        coverage = torch.lerp(least, torch.ones_like(least), (coverage - 4).sigmoid())
        powder = double(mirrored(torch.cat([change + coverage * complexion, coverage], 1)))

        logit, line_gains = F.pixel_shuffle(lines, 2).split([1, 2], 1)
        darkness = brightness(F.avg_pool2d(relative, 7, 1, 3, count_include_pad=False) - relative)
        liner = mirrored((logit - 5 + 2 * (line_gains * halves(darkness)[:, :, 0]).sum(1, keepdim=True)).sigmoid())

        tokens, _ = self.transformer(self.tokenizer(mirrored(features), regions))
        colours = torch.cat([log_lips + 0.8, log_lips - log_skin[:, None]], 1).flatten(0, 1)
        measured = torch.cat([tone, 2 * to_opponent(colours).view(len(tone), -1)], 1)
        summaries = self.to_summaries(torch.cat([tokens.flatten(1), measured], 1)).float()
        correction, opacity, gloss, brows, presence = summaries.split(SUMMARIES, 1)
        pigment = (log_lips + 0.1 * from_opponent(correction.reshape(-1, 3)).view_as(lips)).exp() - LOG_OFFSET
        opacity = opacity.sigmoid()[..., None]
        lipstick = torch.cat([opacity * pigment, opacity], 2)
        return Estimate(powder, liner, lipstick, 0.5 * gloss[:, 0], 0.1 * brows[:, 0], presence)
