"""Fuse the source's identity into the target's features, locally and globally, and read styles from them."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from torch import Tensor, nn

from rafswap.networks.fra import FRA
from rafswap.networks.rafswap.identity_residual import IdentityResidual, Residual
from rafswap.networks.rafswap.stylegan2 import EqualisedLinear
from rafswap.networks.resampling import enlarge, shrink


class Identity(NamedTuple):
    """All that the network takes from a source. One source's serves a whole batch of targets."""

    overall: Tensor  # B, channels: the mean of its smallest features
    tokens: Tensor | None  # B, 12, width; None without FRA
    attention: Tensor  # B, FRA's layers, heads, 12, 12
    filters: dict[int, Tensor]  # by style head: what a shortcut worked out for this source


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
            self.convs.extend([nn.Conv2d(width, width, 3, 2, 1), nn.LeakyReLU(inplace=True)])
            nn.init.kaiming_normal_(self.convs[-2].get_parameter("weight"))
        self.linear = EqualisedLinear(width, width)

    def forward(self, features: Tensor) -> Tensor:
        return self.linear(self.convs(features).flatten(1))


class Fusion(ModelMixin, ConfigMixin):
    """`channels` and `sizes` describe the encoder's scales; `style_scales` says which one each style reads.

    With `sketch`, for an encoder that is a recogniser, FRA and SFA each add an identity residual.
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
        self.fra_sketch = IdentityResidual(12 * width, channels[-1], cells=32) if sketch and use_fra else None
        self.sfa_sketch = IdentityResidual(channels[-1], channels[-1], cells=18) if sketch and use_sfa else None
        self.adain = AdaIN(channels[-1], width, len(channels)) if use_adain else None
        self.style_heads = nn.ModuleList(StyleHead(width, sizes[scale]) for scale in style_scales)
        self.register_buffer("mean_style", torch.zeros(len(style_scales), width) if from_mean_style else None)

    def read(self, source: list[Tensor], regions: Tensor) -> Identity:
        overall = source[-1].mean((2, 3))
        if not self.fra:
            return Identity(overall, None, overall.new_empty(len(overall), 0, 0, 12, 12), {})
        tokens, attention = self.fra.read(source, regions)
        return Identity(overall, tokens, attention, {})

    def forward(self, identity: Identity, target: list[Tensor], regions: Tensor) -> tuple[list[Tensor], Tensor]:
        """The fused features, and the styles: B, heads, width."""
        fused = self.fuse(identity, [lateral(x) for lateral, x in zip(self.laterals, target, strict=True)], regions)
        heads = zip(self.style_heads, self.config["style_scales"], strict=True)
        return fused, self.stacked([head(fused[scale]) for head, scale in heads])

    def fuse(self, identity: Identity, fused: list[Tensor], regions: Tensor) -> list[Tensor]:
        if self.adain:
            fused = self.adain(identity.overall, fused)
        if self.fra:
            fused = self.fra(identity.tokens, fused, regions)
        if self.sfa:
            fused = self.sfa(identity.overall, fused)
        return fused

    def stacked(self, styles: list[Tensor]) -> Tensor:
        return torch.stack(styles, 1) + (0 if self.mean_style is None else self.mean_style)

    def residuals(self, source: Identity, features: list[Tensor], regions: Tensor, uv: Tensor) -> list[Residual]:
        """From the composite's `features`: SFA's broad residual, and FRA's fine one on its regions."""
        if not self.config["sketch"]:
            return []
        composite, residuals = self.read(features, regions), []
        if self.sfa_sketch:
            wanted, present = (F.rms_norm(one.overall, one.overall.shape[1:]) for one in (source, composite))
            residuals.append(self.sfa_sketch(wanted, present, uv))
        if self.fra_sketch and source.tokens is not None and composite.tokens is not None:
            maps, embedding_gap = self.fra_sketch(source.tokens.flatten(1), composite.tokens.flatten(1), uv)
            near = enlarge(shrink(regions.float().sum(1, keepdim=True), 16), uv.shape[-1])
            residuals.append(Residual(maps * (4 * near).clamp_max(1), embedding_gap))
        return residuals
