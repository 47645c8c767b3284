"""The whole RAFSwap network (the paper's figure 2)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from rafswap.errors import ModelError, OptionError
from rafswap.imaging.colour import from_log
from rafswap.networks.rafswap.encoder import HierarchicalEncoder
from rafswap.networks.rafswap.fusion import Fusion, Identity
from rafswap.networks.rafswap.generator import Generator
from rafswap.networks.rafswap.identity_residual import Residual
from rafswap.networks.rafswap.mask import MaskPredictor
from rafswap.networks.rafswap.retouch import flow_from, retouch, sparing, with_residuals
from rafswap.networks.resampling import enlarge, shrink

PARTS = {"encoder": HierarchicalEncoder, "fusion": Fusion, "generator": Generator, "mask_predictor": MaskPredictor}


class GuideMaps(NamedTuple):
    """The guide as a network takes it. Each map is B, C, H, W, and colours are logarithms."""

    face: Tensor  # 3: the swapped face
    base: Tensor  # 3: the target, bent to that face's shape
    alpha: Tensor  # 1: how much of `face` is the source's
    support: Tensor  # 1: the most that the mask may be
    kept: Tensor  # 1: where the target must stay, such as its eyes
    beard: Tensor  # 1: the target's, which the generator would thin
    uv: Tensor  # 2: each pixel's place on a UV map of side 1

    def over(self, target: Tensor) -> Tensor:
        """The composite: the target with the guide's face on it, at the target's size."""
        face, support = (shrink(x, target.shape[-1]) for x in (self.face, self.support))
        return torch.lerp(target, from_log(face), support)


class SwapOutput(NamedTuple):
    styles: Tensor  # B, heads, width
    raw: Tensor  # B, 3, H, W, about [-1, 1]: at the guide's size, or else the generator's
    mask: Tensor  # B, 1, H, W: at the guide's size, or else that of the largest features that FMP reads
    maps: Tensor  # the generator's output and the residuals, with the flow that a guided face is still to follow
    residuals: list[Residual]


class SwapNetwork(nn.Module):
    def __init__(
        self, encoder: HierarchicalEncoder, fusion: Fusion, generator: Generator, mask_predictor: MaskPredictor
    ) -> None:
        super().__init__()
        self.encoder, self.fusion, self.generator, self.mask_predictor = encoder, fusion, generator, mask_predictor
        self.size: int = encoder.config["size"]
        self.guided: bool = generator.config["guided"]

    @property
    def dtype(self) -> torch.dtype:
        return next(self.parameters()).dtype  # a part's own `dtype` searches all its layers

    def forward(
        self,
        source: Tensor,
        target: Tensor,
        source_regions: Tensor,
        target_regions: Tensor,
        guide: GuideMaps | None = None,
    ) -> SwapOutput:
        """Faces are B, 3, size, size in [-1, 1] and regions B, 4, h, w. Only a guided network takes a guide."""
        self.check(source, source_regions, "source")
        self.check(target, target_regions, "target", guide)
        if len(source) != len(target):
            raise OptionError(f"There are {len(source)} sources for {len(target)} targets. Give one for each.")
        target = self.composite(target, guide)
        sources, targets = zip(*(x.chunk(2) for x in self.encode(torch.cat([source, target]))), strict=True)
        identity = self.fusion.read(list(sources), source_regions.to(self.dtype))
        return self.decode(identity, list(targets), target_regions, guide)

    def read(self, source: Tensor, regions: Tensor) -> Identity:
        """The source's half of the work."""
        self.check(source, regions, "source")
        return self.fusion.read(self.encode(source), regions.to(self.dtype))

    def swap(self, identity: Identity, target: Tensor, regions: Tensor, guide: GuideMaps | None = None) -> SwapOutput:
        """The target's half."""
        self.check(target, regions, "target", guide)
        return self.decode(identity, self.encode(self.composite(target, guide)), regions, guide)

    def check(self, faces: Tensor, regions: Tensor, role: str, guide: GuideMaps | None = None) -> None:
        batch, side = len(faces), guide.face.shape[-1] if guide else 0
        wanted = {
            role: (faces, (batch, 3, self.size, self.size)),
            f"{role}_regions": (regions, (batch, 4, *regions.shape[-2:])),
        }
        for name, x, channels in zip(GuideMaps._fields, guide or (), (3, 3, 1, 1, 1, 1, 2), strict=False):
            wanted[f"guide.{name}"] = x, (batch, channels, side, side)
        for name, (x, shape) in wanted.items():
            if x.shape != shape or not x.is_floating_point():
                raise OptionError(
                    f"`{name}` is {x.dtype} of shape {tuple(x.shape)}, and must be floats of shape "
                    f"(B, {str(shape[1:])[1:]}, with one B for all. `model.network_inputs` makes them from photos."
                )

    def composite(self, target: Tensor, guide: GuideMaps | None) -> Tensor:
        """A network with identity residuals encodes the composite in the target's place, to see what it lacks."""
        if guide is None or not self.fusion.config["sketch"]:
            return target
        return guide.over(target)

    def encode(self, faces: Tensor) -> list[Tensor]:
        """Identity residuals follow a recogniser's errors too. A mirror image gives others, so the two are averaged."""
        if not self.fusion.config["sketch"]:
            return self.features(faces)
        pairs = (x.chunk(2) for x in self.features(torch.cat([faces, faces.flip(3)])))
        return [(plain + mirrored.flip(3)) / 2 for plain, mirrored in pairs]

    def features(self, faces: Tensor) -> list[Tensor]:
        return self.encoder(faces.to(self.dtype, memory_format=torch.channels_last))

    def decode(self, identity: Identity, target: list[Tensor], regions: Tensor, guide: GuideMaps | None) -> SwapOutput:
        if self.guided != (guide is not None):
            raise ModelError(
                "A guided network, such as lite's, takes a guide. The paper's takes none. "
                "`model.network_inputs` makes all that a network takes."
            )
        fused, styles = self.fusion(identity, target, regions.to(self.dtype))
        seen = None if guide is None else self.generator_input(guide).to(self.dtype)
        image, features = self.generator(styles, self.mask_predictor.taps, seen, fused)
        mask = self.mask_predictor(features).float()
        if guide is None:
            return SwapOutput(styles, image, mask, image, [])

        residuals = self.fusion.residuals(identity, target, regions.to(self.dtype), enlarge(guide.uv, image.shape[-1]))
        maps = with_residuals(sparing(guide.beard, 0.25 * image), [residual.maps for residual in residuals])
        maps = sparing(guide.kept, maps)
        raw = retouch(guide.face, guide.base, guide.support, maps)
        return SwapOutput(styles, raw, enlarge(mask, raw.shape[-1]) * guide.support, maps, residuals)

    def flow(self, output: SwapOutput, guide: GuideMaps) -> Tensor:
        """What a guided face is still to follow: B, 2, H, W, in the crop's sides."""
        return flow_from(output.maps.float(), guide.support, self.generator.config["flow_cells"])

    def generator_input(self, guide: GuideMaps) -> Tensor:
        """The guide at the generator's size and scale."""
        face, base, alpha, support = (
            shrink(x, self.size) for x in (guide.face, guide.base, guide.alpha, guide.support)
        )
        return torch.cat([3 * (face - base), 1.5 * (face + 0.7), 2 * alpha - 1, 2 * support - 1], 1)
