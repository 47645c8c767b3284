"""What every way of making a swapped face has in common."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Generic, NamedTuple, TypeVar

import cv2
from torch import Tensor

from rafswap.analysis.analyzer import FaceAnalyzer
from rafswap.analysis.config import WarningConfig
from rafswap.analysis.face import Face, Portrait
from rafswap.analysis.landmarks import FaceAnalysis
from rafswap.errors import NoFaceError
from rafswap.imaging.arrays import Array, to_pixels
from rafswap.imaging.photos import Photo
from rafswap.networks.rafswap.fusion import Identity
from rafswap.networks.rafswap.network import SwapNetwork
from rafswap.swap.config import SwapConfig
from rafswap.swap.detail import DetailSource
from rafswap.swap.inputs import face_inputs

Encoded = TypeVar("Encoded")


class SwappedFace(NamedTuple):
    """A face before it is pasted, in the target's crop."""

    raw: Array
    mask: Array
    detail_sources: list[DetailSource]
    source: Portrait  # the photo that led
    warnings: list[str]
    attention: Array
    stages: dict[str, Array]


@dataclass(frozen=True, eq=False, repr=False)
class Renderer(ABC, Generic[Encoded]):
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

    @abstractmethod
    def render(
        self,
        sources: Sequence[Portrait],
        encoded: Sequence[Encoded],
        target: Portrait,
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
        """A network's face as levels. A photo that is grey where it is `shown` stays grey."""
        channels = cv2.split(target.pixels)
        grey = not (reduce(cv2.max, channels) - reduce(cv2.min, channels) > self.config.grey_tolerance)[shown > 0].any()
        return to_pixels(raw.mean(0).expand_as(raw) if grey else raw)


def network_inputs(network: SwapNetwork, face: Face, region_stride: int = 1) -> tuple[Tensor, Tensor]:
    """A face and its regions, as a batch of one on the network's device."""
    face, device = face.resized(network.size), next(network.parameters()).device
    pixels, regions = face_inputs(face.pixels, face.parts, region_stride)
    return pixels[None].to(device), regions[None].to(device)


def attention_of(identity: Identity) -> Array:
    return identity.attention[0].float().cpu().numpy().copy()
