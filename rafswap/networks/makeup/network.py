"""PSGAN's generator with FRA in place of its attentive makeup morphing (section 4.3)."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from torch import Tensor, nn

from rafswap.imaging.colour import LOG_OFFSET
from rafswap.networks.fra import FRA
from rafswap.networks.makeup.compositing import brightness, plain_gloss

REFERENCE_CHANNELS, TARGET_CHANNELS = 8, 17
MAPS = [6, 2, 3, 3, 1, 1]  # gains for the guide and the wash; colour for skin and lips; gloss; outline


class MakeupOutput(NamedTuple):
    powder: Tensor  # B, 3, size, size: the skin's change in log colour
    lipstick: Tensor  # B, 4, size, size: the lips' change, and their gloss
    outline: Tensor  # B, 1, size, size: the logit of the lips' mask


class ResidualBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        last = nn.GroupNorm(width, width)  # one channel a group is instance norm
        nn.init.constant_(last.weight, 0.05)  # the norm loses absolute colours, so start near the identity
        self.body = nn.Sequential(
            nn.Conv2d(width, width, 3, padding=1, bias=False),
            nn.GroupNorm(width, width),
            nn.ReLU(inplace=True),
            nn.Conv2d(width, width, 3, padding=1, bias=False),
            last,
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.body(x)


class Encoder(nn.Module):
    """A 7×7 stem, two halvings and three residual blocks. It gives the features at all three sizes."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.stem = nn.Conv2d(channels, width, 7, padding=3)
        self.halvings = nn.ModuleList(nn.Conv2d(count, 2 * count, 4, 2, 1) for count in (width, 2 * width))
        self.blocks = nn.Sequential(*(ResidualBlock(4 * width) for _ in range(3)))
        for layer in (self.stem, *self.halvings):
            nn.init.kaiming_normal_(layer.get_parameter("weight"), 0.2)

    def forward(self, x: Tensor) -> list[Tensor]:
        features = [F.leaky_relu(self.stem(x), 0.2)]
        for halve in self.halvings:
            features.append(F.leaky_relu(halve(features[-1]), 0.2))
        return [*features[:-1], self.blocks(features[-1])]


class MakeupNetwork(ModelMixin, ConfigMixin):
    @register_to_config
    def __init__(self, size: int = 128, width: int = 16, layers: int = 1, heads: int = 4, hidden: int = 128) -> None:
        super().__init__()
        deep = 4 * width
        self.reference_encoder = Encoder(REFERENCE_CHANNELS, width)
        self.target_encoder = Encoder(TARGET_CHANNELS, width)
        self.fra = FRA([deep], deep, layers, heads, hidden)
        self.modulation = nn.Conv2d(deep, 2 * deep, 1)
        self.blocks = nn.Sequential(*(ResidualBlock(deep) for _ in range(3)))
        self.doublings = nn.ModuleList(nn.Conv2d(2 * count, count, 3, padding=1) for count in (2 * width, width))
        self.to_maps = nn.Conv2d(width, sum(MAPS), 3, padding=1)
        nn.init.zeros_(self.to_maps.weight)
        nn.init.zeros_(self.to_maps.get_parameter("bias"))

    def forward(
        self,
        reference: Tensor,
        target: Tensor,
        reference_regions: Tensor,
        target_regions: Tensor,
        guide: Tensor,
        shades: Tensor,
        coordinates: Tensor,
    ) -> MakeupOutput:
        """UV maps, as `makeup_inputs` makes them.

        The guide is a fine and a broad match of the two faces, the reference's dark lines, and the target's lids.
        The shades are the lips' mean change, the lids' wanted mean colour and the target's complexion.
        """
        (fine, broad, liner, lids), (tint, lid_colour, skin) = guide.split(3, 1), shades.split(3, 1)
        colour, relative_colour, parts = reference.split([3, 3, 2], 1)
        theirs = torch.cat([3 * opponent(colour - 0.5), 3 * opponent(relative_colour), parts], 1)
        ours = [3 * opponent(target[:, :3] - 0.5), target[:, 3:], opponent(fine), 2 * opponent(broad), coordinates]
        *skips, x = self.target_encoder(torch.cat([*ours, 3 * brightness(relative_colour), brightness(liner)], 1))

        tokens, _ = self.fra.read(self.reference_encoder(theirs)[-1:], reference_regions)
        (made_up,) = self.fra(tokens, [x], target_regions)
        scale, shift = self.modulation(made_up).chunk(2, 1)
        x = self.blocks(x * (1 + scale) + shift)
        for narrow, skip in zip(self.doublings, reversed(skips), strict=True):
            x = F.leaky_relu(F.interpolate(narrow(x), scale_factor=2, mode="bilinear") + skip, 0.2)

        gains, wash, powder, lipstick, gloss, outline = self.to_maps(x).contiguous().split(MAPS, 1)
        powder = 0.15 * colours(powder) + sum(map(scaled, (fine, broad, liner), gains.split(2, 1)))
        palest = brightness(skin) + 0.03 + 0.5 * F.avg_pool2d(brightness(relative_colour), 5, 1, 2).relu()
        powder = washed(powder, 2 * wash, target[:, :3], lids, lid_colour, palest)
        gloss = plain_gloss(tint) + 0.5 * gloss
        return MakeupOutput(powder, torch.cat([tint + 0.15 * colours(lipstick), gloss], 1), 4 * outline)


def washed(powder: Tensor, gains: Tensor, colour: Tensor, lids: Tensor, wanted: Tensor, palest: Tensor) -> Tensor:
    """Add thin layers that take the lids to their wanted mean colour, and lighten nothing beyond `palest`."""
    room = ((palest + LOG_OFFSET) / (brightness(colour) + LOG_OFFSET)).log().relu()
    goal = (lids.mean((2, 3), keepdim=True) * (wanted + LOG_OFFSET) + 1e-4).log()
    for _ in range(3):
        reached = (lids * (colour + LOG_OFFSET) * powder.exp()).mean((2, 3), keepdim=True)
        powder = powder + scaled((goal - (reached + 1e-4).log()).detach(), gains)
        powder = powder - (brightness(powder) - room).relu()
    return powder


def scaled(change: Tensor, gains: Tensor) -> Tensor:
    """Give a change's brightness and its hue each a gain of its own."""
    shade = brightness(change)
    return (0.25 + 0.5 * gains[:, :1]) * shade + (0.25 + 0.5 * gains[:, 1:]) * (change - shade)


def opponent(rgb: Tensor) -> Tensor:
    """Brightness, red against green, and yellow against blue. Hues differ little, and in RGB are learned slowly."""
    red, green, blue = rgb.unbind(1)
    return torch.stack([(red + green + blue) / 3, 1.5 * (red - green), red + green - 2 * blue], 1)


def colours(maps: Tensor) -> Tensor:
    """RGB from brightness and the two opponent hues."""
    shade, rose, gold = maps.unbind(1)
    return torch.stack([2 * shade + rose + gold / 2, 2 * shade - rose + gold / 2, 2 * shade - gold], 1)
