"""The whole RAFSwap network (the paper's figure 2)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from rafswap.errors import ModelError
from rafswap.networks.encoder import HierarchicalEncoder
from rafswap.networks.fusion import Fusion, Identity
from rafswap.networks.generator import Generator
from rafswap.networks.mask import MaskPredictor
from rafswap.networks.retouch import enlarge, from_log, retouch, shrink, sparing, with_sketch
from rafswap.networks.sketch import Drawing

PARTS = {"encoder": HierarchicalEncoder, "fusion": Fusion, "generator": Generator, "mask_predictor": MaskPredictor}


class SwapOutput(NamedTuple):
    styles: Tensor  # B, heads, width
    raw: Tensor  # B, 3, H, W, about [-1, 1]: at the guide's size, or else the generator's
    mask: Tensor  # B, 1, H, W: at the guide's size, or else that of the largest features that FMP reads
    maps: Tensor  # the generator's output and the drawings, with the flow that a guided face is still to follow
    drawings: list[Drawing]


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
        guide: Tensor | None = None,
    ) -> SwapOutput:
        """Faces are B, 3, size, size in [-1, 1], regions B, 4, h, w, and a guided network's guide B, 11, H, W."""
        target = self.draft(target, guide)
        sources, targets = zip(*(x.chunk(2) for x in self.encode(torch.cat([source, target]))), strict=True)
        identity = self.fusion.read(list(sources), source_regions.to(self.dtype))
        return self.decode(identity, list(targets), target_regions, guide)

    def read(self, source: Tensor, regions: Tensor) -> Identity:
        """The source's half of the work."""
        return self.fusion.read(self.encode(source), regions.to(self.dtype))

    def swap(self, identity: Identity, target: Tensor, regions: Tensor, guide: Tensor | None = None) -> SwapOutput:
        """The target's half."""
        return self.decode(identity, self.encode(self.draft(target, guide)), regions, guide)

    def draft(self, target: Tensor, guide: Tensor | None) -> Tensor:
        """A network that sketches reads the target with the guide's face on it, to see what that still lacks."""
        if guide is None or not self.fusion.config["sketch"]:
            return target
        return torch.lerp(target, from_log(shrink(guide[:, :3], self.size)), shrink(guide[:, 7:8], self.size))

    def encode(self, faces: Tensor) -> list[Tensor]:
        return self.encoder(faces.to(self.dtype, memory_format=torch.channels_last))

    def decode(self, identity: Identity, target: list[Tensor], regions: Tensor, guide: Tensor | None) -> SwapOutput:
        if self.guided != (guide is not None):
            raise ModelError("A guided network, such as lite's, takes a guide. The paper's takes none.")
        fused, styles = self.fusion(identity, target, regions.to(self.dtype))
        seen = None if guide is None else self.see(guide).to(self.dtype)
        image, features = self.generator(styles, self.mask_predictor.taps, seen, fused)
        mask = self.mask_predictor(features).float()
        if guide is None:
            return SwapOutput(styles, image, mask, image, [])

        face, base, _, support, eyes, chart = guide.split([3, 3, 1, 1, 1, 2], 1)
        drawings = self.fusion.sketch(identity, target, regions.to(self.dtype), enlarge(chart, image.shape[-1]))
        maps = sparing(eyes, with_sketch(0.25 * image, [drawing.maps for drawing in drawings]))
        raw = retouch(face, base, support, maps)
        return SwapOutput(styles, raw, enlarge(mask, guide.shape[-1]) * support, maps, drawings)

    def see(self, guide: Tensor) -> Tensor:
        """The guide at the generator's size and scale."""
        face, base, shares = shrink(guide[:, :8], self.size).split([3, 3, 2], 1)
        return torch.cat([3 * (face - base), 1.5 * (face + 0.7), 2 * shares - 1], 1)
