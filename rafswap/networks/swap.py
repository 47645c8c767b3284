"""The whole RAFSwap network (the paper's figure 2)."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from rafswap.networks.encoder import HierarchicalEncoder
from rafswap.networks.fusion import Fusion
from rafswap.networks.generator import Generator
from rafswap.networks.mask import MaskPredictor
from rafswap.networks.retouch import enlarge, retouch

PARTS = {"encoder": HierarchicalEncoder, "fusion": Fusion, "generator": Generator, "mask_predictor": MaskPredictor}


class SwapOutput(NamedTuple):
    styles: Tensor  # B, heads, width
    raw: Tensor  # B, 3, H, W at the guide's size, in [-1, 1]
    mask: Tensor  # B, 1, H, W
    maps: Tensor  # the generator's own output


class SwapNetwork(nn.Module):
    def __init__(
        self, encoder: HierarchicalEncoder, fusion: Fusion, generator: Generator, mask_predictor: MaskPredictor
    ) -> None:
        super().__init__()
        self.encoder, self.fusion, self.generator, self.mask_predictor = encoder, fusion, generator, mask_predictor
        self.size: int = encoder.config["size"]

    def forward(
        self, source: Tensor, target: Tensor, source_regions: Tensor, target_regions: Tensor, guide: Tensor
    ) -> SwapOutput:
        """All are float32: faces B, 3, size, size in [-1, 1], regions B, 4, size, size, and the guide B, 8, H, W."""
        face, base, shares = guide.split([3, 3, 2], 1)
        seen = torch.cat([3 * (face - base), 1.5 * (face + 0.7), 2 * shares - 1], 1)
        seen = F.interpolate(seen, self.size, mode="bilinear", antialias=True)

        dtype = self.encoder.dtype
        features = [x.chunk(2) for x in self.encoder(torch.cat([source, target]).to(dtype))]
        regions = source_regions.to(dtype), target_regions.to(dtype)
        fused, styles = self.fusion([x[0] for x in features], [x[1] for x in features], *regions)
        maps, generated = self.generator(styles, seen.to(dtype), fused)
        mask = enlarge(self.mask_predictor(generated).float(), guide.shape[-1]) * shares[:, 1:]
        return SwapOutput(styles, retouch(face, base, maps.float()), mask, maps)
