"""The paper's way to swap: its network paints the whole head, and decides for itself what to keep."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import torch

from rafswap.analysis.analyzer import FaceAnalyzer
from rafswap.analysis.face import Face, Portrait, resize
from rafswap.analysis.landmarks import FaceAnalysis
from rafswap.analysis.parts import FACE, NEIGHBOUR
from rafswap.analysis.views import nearest_views
from rafswap.analysis.warnings import swap_warnings
from rafswap.geometry.mesh import eye_span
from rafswap.geometry.regions import SWAP_REGIONS, region_mask
from rafswap.imaging.arrays import Array
from rafswap.imaging.filters import blur, smoothstep
from rafswap.imaging.photos import Photo
from rafswap.networks.rafswap.fusion import Identity
from rafswap.networks.rafswap.network import SwapNetwork
from rafswap.runtime import check_numbers
from rafswap.swap.inputs import PAPER_REGION_STRIDE
from rafswap.swap.renderers.base import Renderer, SwappedFace, attention_of, network_inputs, pair_inputs

FINEST = 90  # the eye span in pixels that the network's crop can hold


@dataclass(frozen=True, eq=False, repr=False)
class PaintedRenderer(Renderer[Identity]):
    network: SwapNetwork

    def crop(
        self, analyzer: FaceAnalyzer, photo: Photo, analysis: FaceAnalysis, everyone: list[FaceAnalysis]
    ) -> Portrait:
        return analyzer.head_portrait(photo, analysis, everyone, self.network.size)

    @torch.inference_mode()
    def encode(self, source: Face) -> Identity:
        return self.network.read(*network_inputs(self.network, source, PAPER_REGION_STRIDE))

    def inputs(self, sources: Sequence[Portrait], encoded: Sequence[Identity], target: Portrait) -> dict[str, Any]:
        return pair_inputs(
            self.network, sources[self.lead(sources, target.face)].face, target.face, PAPER_REGION_STRIDE
        )

    def lead(self, sources: Sequence[Portrait], target: Face) -> int:
        return nearest_views([source.face for source in sources], target, self.config.mirror_penalty)[0].photo

    @torch.inference_mode()
    def render(
        self,
        sources: Sequence[Portrait],
        encoded: Sequence[Identity],
        target: Portrait,
        strength: float,
        regions: Collection[str],
    ) -> SwappedFace:
        face = target.face
        lead = self.lead(sources, face)
        output = self.network.swap(encoded[lead], *network_inputs(self.network, face, PAPER_REGION_STRIDE))
        check_numbers(output.raw, output.mask)
        raw = self.pixels_for(face, output.raw[0].float().cpu(), face.mask(*FACE))

        spared = smoothstep(blur(face.mask(NEIGHBOUR), 0.05 * eye_span(face.mesh)), 0.3, 0.01)  # it paints them too
        own = output.mask[0, 0].cpu().numpy()
        mask = paper_mask(strength * own, len(raw)) * resize(spared, len(raw)).clip(0, 1)
        if len(regions) < len(SWAP_REGIONS):
            mask = mask * resize(region_mask(regions, len(face.pixels), face.mesh), len(raw)).clip(0, 1)
        warnings = list(swap_warnings(sources[lead], target, self.warning_config, FINEST))
        mesh = face.mesh * (len(raw) / len(face.pixels))
        return SwappedFace(
            raw, mask.astype(np.float32), mesh, None, [], sources[lead], warnings, attention_of(encoded[lead]), {}, own
        )


def paper_mask(mask: Array, size: int) -> Array:
    """FMP's mask dilated as the authors do, and enlarged. It fades at the crop's edge, which would show in a photo."""
    fade = smoothstep(np.abs(np.linspace(-1, 1, len(mask), dtype=np.float32)), 1, 0.94)
    return cv2.resize(cv2.dilate(mask, np.ones((3, 3))) * fade * fade[:, None], (size, size))
