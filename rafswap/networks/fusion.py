"""Fuse the source's identity into the target's features, locally and globally, and read styles from them."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from torch import Tensor, nn

from rafswap.networks.fra import FRA
from rafswap.networks.retouch import enlarge, shrink
from rafswap.networks.shortcuts import Conv3x3, convolve, may_shortcut
from rafswap.networks.sketch import Drawing, Sketch
from rafswap.networks.stylegan2 import EqualisedLinear


class Identity(NamedTuple):
    """All that the network takes from a source. One source's serves a whole batch of targets."""

    overall: Tensor  # B, channels: the mean of its smallest features
    tokens: Tensor | None  # B, 12, width; None without FRA
    attention: Tensor  # B, FRA's layers, heads, 12, 12
    filters: dict[int, Tensor]  # see `Fusion.fold`


class SFA(nn.Module):
    """The Source Feature-Adaptive branch: what the source looks like as a whole (eq. 6)."""

    def __init__(self, channels: int, width: int, mlp: bool) -> None:
        super().__init__()
        self.mlp = nn.Sequential()
        if mlp:
            self.mlp.extend([nn.Linear(channels, width), nn.ReLU(), nn.Linear(width, width)])

    def forward(self, overall: Tensor, target: list[Tensor]) -> list[Tensor]:
        shift = self.mlp(overall)[..., None, None]
        return [x + shift for x in target]


class AdaIN(nn.Module):
    """Table 4's baseline: one vector of the source sets each channel's mean and deviation at each scale."""

    def __init__(self, channels: int, width: int, scales: int) -> None:
        super().__init__()
        self.moments = nn.Linear(channels, scales * 2 * width)

    def forward(self, overall: Tensor, target: list[Tensor]) -> list[Tensor]:
        moments = self.moments(overall).unflatten(1, (len(target), 2, -1, 1, 1)).movedim(0, 2)
        return [F.instance_norm(x) * (1 + scale) + shift for x, (scale, shift) in zip(target, moments, strict=True)]


class StyleHead(nn.Module):
    """Halve a feature map until it is one style vector, as pSp does."""

    def __init__(self, width: int, size: int) -> None:
        super().__init__()
        self.convs = nn.Sequential()
        for _ in range(size.bit_length() - 1):
            self.convs.extend([Conv3x3(width, width, 2), nn.LeakyReLU(inplace=True)])
            nn.init.kaiming_normal_(self.convs[-2].get_parameter("weight"))
        self.linear = EqualisedLinear(width, width)

    def forward(self, features: Tensor, first: Tensor | None = None) -> Tensor:
        """`first` takes the place of the first convolution's weight."""
        weight, bias = self.convs[0].parameters()
        x = convolve(features, weight if first is None else first, bias, stride=2)
        return self.linear(self.convs[1:](x).flatten(1))


class Fusion(ModelMixin, ConfigMixin):
    """`channels` and `sizes` describe the encoder's scales; `style_scales` says which one each style reads.

    With `sketch`, for an encoder that is a recogniser, FRA and SFA each also draw on the guide.
    """

    mean_style: Tensor | None

    @register_to_config
    def __init__(
        self,
        channels: Sequence[int] = (24, 48, 64),
        sizes: Sequence[int] = (32, 16, 8),
        width: int = 48,
        layers: int = 1,
        heads: int = 4,
        hidden: int = 96,
        style_scales: Sequence[int] = (2, 2, 2, 1, 1, 1, 1, 0),
        sketch: bool = False,
        # The paper's ablations, with `layers`.
        use_fra: bool = True,
        use_sfa: bool = True,
        use_adain: bool = False,
        use_non_local: bool = False,
        # Where the authors' network differs from `lite`.
        sampling: str = "area",
        qkv_bias: bool = False,
        projector_bias: bool = True,
        query_gain: float = 1,
        sfa_mlp: bool = True,
        from_mean_style: bool = False,
    ) -> None:
        super().__init__()
        if not (use_fra or use_sfa or use_adain):
            raise ValueError("without FRA, SFA and AdaIN, nothing of the source reaches the target")
        self.laterals = nn.ModuleList(
            nn.Identity() if count == width else nn.Conv2d(count, width, 1) for count in channels
        )
        self.fra = None
        if use_fra:
            self.fra = FRA(
                channels,
                width,
                layers,
                heads,
                hidden,
                non_local=use_non_local,
                sampling=sampling,
                qkv_bias=qkv_bias,
                projector_bias=projector_bias,
                query_gain=query_gain,
            )
        self.sfa = SFA(channels[-1], width, sfa_mlp) if use_sfa else None
        self.fra_sketch = Sketch(12 * width, channels[-1], cells=32) if sketch and use_fra else None
        self.sfa_sketch = Sketch(channels[-1], channels[-1], cells=18) if sketch and use_sfa else None
        self.adain = AdaIN(channels[-1], width, len(channels)) if use_adain else None
        self.style_heads = nn.ModuleList(StyleHead(width, sizes[scale]) for scale in style_scales)
        self.register_buffer("mean_style", torch.zeros(len(style_scales), width) if from_mean_style else None)

    def read(self, source: list[Tensor], regions: Tensor) -> Identity:
        overall = source[-1].mean((2, 3))
        if not self.fra:
            return Identity(overall, None, overall.new_empty(len(overall), 0, 0, 12, 12), {})
        tokens, attention = self.fra.read(source, regions)
        return Identity(overall, tokens, attention, self.fold(overall, tokens[:, : regions.shape[1]]))

    def forward(self, identity: Identity, target: list[Tensor], regions: Tensor) -> tuple[list[Tensor], Tensor]:
        """The fused features, and the styles: B, heads, width."""
        fused = [lateral(x) for lateral, x in zip(self.laterals, target, strict=True)]
        few = self.ingredients(identity, target[0], fused[0], regions) if identity.filters else None
        if self.adain:
            fused = self.adain(identity.overall, fused)
        if self.fra:
            fused = self.fra(identity.tokens, fused, regions)
        if self.sfa:
            fused = self.sfa(identity.overall, fused)
        styles = [
            head(few, identity.filters[index]) if index in identity.filters else head(fused[scale])
            for index, (head, scale) in enumerate(zip(self.style_heads, self.config["style_scales"], strict=True))
        ]
        return fused, torch.stack(styles, 1) + (0 if self.mean_style is None else self.mean_style)

    def sketch(self, source: Identity, features: list[Tensor], regions: Tensor, chart: Tensor) -> list[Drawing]:
        """From the draft's `features`, SFA draws broadly on the whole face, and FRA finely on its regions."""
        if not self.config["sketch"]:
            return []
        draft, drawings = self.read(features, regions), []
        if self.sfa_sketch:
            wanted, present = (F.rms_norm(one.overall, one.overall.shape[1:]) for one in (source, draft))
            drawings.append(self.sfa_sketch(wanted, present, chart))
        if self.fra_sketch and source.tokens is not None and draft.tokens is not None:
            maps, lack = self.fra_sketch(source.tokens.flatten(1), draft.tokens.flatten(1), chart)
            near = enlarge(shrink(regions.float().sum(1, keepdim=True), 16), chart.shape[-1])
            drawings.append(Drawing(maps * (4 * near).clamp_max(1), lack))
        return drawings

    def fold(self, overall: Tensor, tokens: Tensor) -> dict[int, Tensor]:
        """First filters for the heads of the largest scale, which read its `ingredients`; none if that saves little.

        The paper's 512 channels there mix only 133 maps: the encoder's 128, the four tokens' shares, and a constant.
        """
        saves = len(overall) == 1 and self.config["width"] >= 3 * self.config["channels"][0]
        if not (saves and self.fra and self.sfa and not self.adain and may_shortcut(tokens)):
            return {}
        weight, bias = self.laterals[0].parameters()
        values = self.get_submodule("fra.projectors.0.value")(tokens[0])
        mixture = torch.cat([weight.flatten(1).T, values, bias + self.sfa.mlp(overall)])  # maps, width
        return {
            index: F.conv2d(head.get_parameter("convs.0.weight"), mixture[..., None, None])
            for index, head in enumerate(self.style_heads)
            if self.config["style_scales"][index] == 0
        }

    def ingredients(self, identity: Identity, narrow: Tensor, wide: Tensor, regions: Tensor) -> Tensor:
        """The maps that `fold` speaks of, from the largest features before and after their lateral layer."""
        assert identity.tokens is not None
        shares = self.get_submodule("fra.projectors.0").shares(wide, regions, identity.tokens[:, : regions.shape[1]])
        maps = [narrow, shares.unflatten(2, narrow.shape[2:]), torch.ones_like(narrow[:, :1])]
        return torch.cat(maps, 1).contiguous(memory_format=torch.channels_last)
