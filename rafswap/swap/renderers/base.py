"""What every way of making a swapped face has in common."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from rafswap.analysis.analyzer import FaceAnalyzer
from rafswap.analysis.config import WarningConfig
from rafswap.analysis.face import Face, Portrait
from rafswap.analysis.landmarks import FaceAnalysis
from rafswap.errors import NoFaceError
from rafswap.imaging.arrays import Array, to_pixels
from rafswap.imaging.filters import scaled
from rafswap.imaging.photos import Photo
from rafswap.imaging.toning import foretold, is_toned
from rafswap.networks.rafswap.fusion import Identity
from rafswap.networks.rafswap.network import SwapNetwork
from rafswap.swap.config import SwapConfig
from rafswap.swap.detail import DetailSource
from rafswap.swap.inputs import face_inputs


class SwappedFace(NamedTuple):
    """A face before it is pasted, in the target's crop."""

    raw: Array
    mask: Array
    mesh: Array  # the swapped face's
    grid: Array | None  # where each pixel is from in the target, if that was bent, in a crop of side 1
    detail_sources: list[DetailSource]
    source: Portrait  # the photo that led
    warnings: list[str]
    attention: Array
    stages: dict[str, Array]
    fmp_mask: Array | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Renderer[Encoded](ABC):
    """It swaps one analysed face. Reading, screening and pasting are the pipeline's."""

    config: SwapConfig
    warning_config: WarningConfig

    def crop(
        self, analyzer: FaceAnalyzer, photo: Photo, analysis: FaceAnalysis, everyone: list[FaceAnalysis]
    ) -> Portrait:
        return analyzer.portrait(photo, analysis, everyone)

    @abstractmethod
    def encode(self, source: Face) -> Encoded:
        """The work on one photo of the source, which serves any number of targets."""

    def prepare(self, target: Portrait) -> Any:
        """The work on the target that needs no source. `render` takes its outcome."""
        return target

    @abstractmethod
    def render(
        self,
        sources: Sequence[Portrait],
        encoded: Sequence[Encoded],
        target: Any,
        /,
        strength: float,
        regions: Collection[str],
    ) -> SwappedFace: ...

    def check_overlap(self, shared: Array, source: Portrait, target: Portrait) -> None:
        """`shared` is 1 where the target's crop can take the source's own pixels."""
        if shared.mean() < self.config.least_overlap:
            raise NoFaceError(
                f"Too little of the face shows in both {source.photo.name} and {target.photo.name}. "
                "Use photos in which the faces are uncovered and turned more to the camera."
            )

    def pixels_for(self, target: Face, raw: Tensor, shown: Array) -> Array:
        """A network's face as levels. A photo that is grey or toned where it is `shown`, as sepia is, stays so."""
        picture = np.dstack([scaled(target.pixels, (72, 72)), scaled(shown.astype(np.float32), (72, 72))])
        colours, patches = (x[x[..., 3] > 0.5, :3] for x in (picture, scaled(picture, (24, 24))))
        if min(len(colours), len(patches)) < 8 or not is_toned(patches, self.config.toning):
            return to_pixels(raw)
        palette = foretold(colours, np.arange(256)).round().clip(0, 255).astype(np.uint8)
        return palette[to_pixels(raw.mean(0, keepdim=True))[..., 0]]


def network_inputs(network: SwapNetwork, face: Face, region_stride: int = 1) -> tuple[Tensor, Tensor]:
    """A face and its regions, as a batch of one on the network's device."""
    face, device = face.resized(network.size), next(network.parameters()).device
    pixels, regions = face_inputs(face.pixels, face.parts, region_stride)
    return pixels[None].to(device), regions[None].to(device)


def pair_inputs(network: SwapNetwork, source: Face, target: Face, region_stride: int = 1) -> dict[str, Any]:
    tensors = (x for face in (source, target) for x in network_inputs(network, face, region_stride))
    return dict(zip(("source", "source_regions", "target", "target_regions"), tensors, strict=True))


def attention_of(identity: Identity) -> Array:
    return identity.attention[0].float().cpu().numpy().copy()
