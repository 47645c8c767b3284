"""PSGAN's generator with FRA in place of its attentive makeup morphing (section 4.3)."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from torch import Tensor, nn

from rafswap.networks.fra import FRA
from rafswap.networks.makeup.colours import from_opponent, to_opponent
from rafswap.networks.makeup.compositing import brightness

REFERENCE_CHANNELS, TARGET_CHANNELS = 8, 17
MAPS = [8, 3, 3, 1, 1]  # gains for the guide's four layers; colour for skin and lips; gloss; outline


class MakeupOutput(NamedTuple):
    powder: Tensor  # B, 3, size, size: the skin's change in log colour
    lipstick: Tensor  # B, 6, size, size, as `apply_lipstick` takes it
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
    def __init__(
        self, size: int = 128, width: int = 16, layers: int = 1, heads: int = 4, hidden: int = 128, use_fra: bool = True
    ) -> None:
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
        lipstick: Tensor,
        coordinates: Tensor,
    ) -> MakeupOutput:
        """UV maps, as `makeup_inputs` makes them.

        The guide has the changes that the estimated brows, blush, liner and eye shadow would make to the target, and
        their coverage. The network adds nothing where that and the `lipstick`'s coverage are zero.
        """
        *layers, coverage = guide.split(3, 1)
        colour, visible, parts = reference.split([3, 3, 2], 1)
        theirs = torch.cat([3 * to_opponent(colour - 0.5), 3 * to_opponent(visible), parts], 1)
        brows, blush, liner, shadow = layers
        changes = [to_opponent(brows + blush + liner + shadow), 2 * to_opponent(blush + shadow)]
        ours = [3 * to_opponent(target[:, :3] - 0.5), target[:, 3:], *changes, coordinates]
        *skips, x = self.target_encoder(torch.cat([*ours, 3 * brightness(visible), brightness(liner)], 1))

        made_up = x
        if self.config["use_fra"]:
            tokens, _ = self.fra.read(self.reference_encoder(theirs)[-1:], reference_regions)
            (made_up,) = self.fra(tokens, [x], target_regions)
        scale, shift = self.modulation(made_up).chunk(2, 1)
        x = self.blocks(x * (1 + scale) + shift)
        for narrow, skip in zip(self.doublings, reversed(skips), strict=True):
            x = F.leaky_relu(F.interpolate(narrow(x), scale_factor=2, mode="bilinear") + skip, 0.2)

        gains, powder, tint, shine, outline = self.to_maps(x).contiguous().split(MAPS, 1)
        powder = 0.15 * coverage * from_opponent(powder) + sum(map(scaled, layers, gains.split(2, 1)))
        pigment, opacity, gloss, bare = lipstick.split([3, 1, 1, 1], 1)
        lipstick = torch.cat(
            [pigment * (0.15 * from_opponent(tint)).exp(), opacity, gloss + 0.5 * opacity * shine, bare], 1
        )
        return MakeupOutput(powder, lipstick, 4 * outline)


def scaled(change: Tensor, gains: Tensor) -> Tensor:
    """Give a change's brightness and its hue each a gain of its own."""
    shade = brightness(change)
    return (0.25 + 0.5 * gains[:, :1]) * shade + (0.25 + 0.5 * gains[:, 1:]) * (change - shade)
