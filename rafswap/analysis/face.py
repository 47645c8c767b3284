"""A picture of one face, with all that is known about it."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2

from rafswap.analysis.parts import mask_of
from rafswap.geometry.crop import CropTransform
from rafswap.geometry.mesh import mirror
from rafswap.imaging.arrays import Array
from rafswap.imaging.filters import scaled
from rafswap.imaging.photos import Photo


@dataclass(frozen=True)
class Face:
    pixels: Array  # H, W, 3: uint8 RGB
    mesh: Array  # 478, 3
    parts: Array  # H, W: each pixel's Part
    steady_pose: Array | None = None  # in a video, the pose for which a source's view is chosen

    def mask(self, *parts: int) -> Array:
        return mask_of(self.parts, parts)

    def crop(self, transform: CropTransform, size: int) -> "Face":
        parts = transform.crop(self.parts, size, cv2.INTER_NEAREST)
        return Face(transform.crop(self.pixels, size), transform.to_crop(self.mesh, size), parts)

    def resized(self, size: int) -> "Face":
        """A square face at another size."""
        parts = cv2.resize(self.parts, (size, size), interpolation=cv2.INTER_NEAREST_EXACT)
        return Face(resize(self.pixels, size), self.mesh * (size / len(self.pixels)), parts)

    def mirrored(self) -> "Face":
        return Face(cv2.flip(self.pixels, 1), mirror(self.mesh, self.pixels.shape[1]), cv2.flip(self.parts, 1))


class Portrait(NamedTuple):
    """A face, and where it is in its photo."""

    photo: Photo
    transform: CropTransform
    face: Face


def resize(square: Array, size: int) -> Array:
    if size < len(square):
        return scaled(square, (size, size))
    return cv2.resize(square, (size, size), interpolation=cv2.INTER_CUBIC)
